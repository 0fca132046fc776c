"""The decoder's scales, kept in a build's scales.json for each kind of input.

The keys are TYPED, SIMULATED, and for real posteriors the name of their inventory's graph.
"""

from pydantic import TypeAdapter, ValidationError

from lmforge.core.errors import located
from lmforge.corpus.output import replacing_file
from lmforge.decode.decoder import Scales
from lmforge.pipeline.folder import Build

TYPED, SIMULATED = "typed", "simulated"

_FILE = "scales.json"
_TABLE = TypeAdapter(dict[str, Scales])


def default_scales(key: str) -> Scales:
    """Typed syllables are certain, so the model's probabilities need no scaling against them."""
    return Scales(lm_scale=1.0, insertion_bonus=0.0) if key == TYPED else Scales()


def read_scales(build: Build, key: str) -> Scales:
    """What was tuned for this input, or else the defaults."""
    return _read(build).get(key) or default_scales(key)


def write_scales(build: Build, key: str, scales: Scales) -> None:
    table = dict(sorted((_read(build) | {key: scales}).items()))
    with replacing_file(build.file(_FILE)) as file:
        file.write(_TABLE.dump_json(table, indent=2) + b"\n")


def _read(build: Build) -> dict[str, Scales]:
    if not (path := build.file(_FILE)).exists():
        return {}
    try:
        return _TABLE.validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
        raise located(f"{problem}; mend the file, or delete it and tune again", str(path)) from None
