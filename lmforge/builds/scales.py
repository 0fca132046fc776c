"""The decoder's scales, kept in a build's scales.json for each kind of input.

The keys are TYPED, SIMULATED, and for real posteriors the name of their inventory's graph.
A GMM-HMM's key is its graph's name too.
"""

from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from lmforge.builds.folder import SCALES, BuildDir
from lmforge.core.errors import ArtifactError
from lmforge.decode.scales import Scales
from lmforge.io.atomic import atomic_write

TYPED = "typed"  # syllables that are typed as text
SIMULATED = "simulated"  # posteriors that are made from text, with noise
GMM_PREFIX = "gmm-"  # starts the key of a GMM-HMM

_TABLE = TypeAdapter(dict[str, Scales])


def get_default_scales(key: str) -> Scales:
    """Return the scales for an input that has not been tuned."""
    # Typed syllables are certain, and a GMM-HMM's costs come scaled to the language model's.
    if key == TYPED or key.startswith(GMM_PREFIX):
        return Scales(lm_scale=1.0, insertion_bonus=0.0)
    return Scales()


def read_scales(build: BuildDir, key: str) -> Scales:
    """Return the scales that were tuned for an input, or else the defaults."""
    return read_scales_file(build.file(SCALES)).get(key) or get_default_scales(key)


def write_scales(build: BuildDir, key: str, scales: Scales) -> None:
    """Store the scales for one input in a build, and keep those for the others."""
    path = build.file(SCALES)
    write_scales_file(path, read_scales_file(path) | {key: scales})
    build.save_changes()


def write_scales_file(path: Path, table: Mapping[str, Scales]) -> None:
    """Write a scales.json that holds the scales for each input."""
    with atomic_write(path) as file:
        file.write(_TABLE.dump_json(dict(sorted(table.items())), indent=2) + b"\n")


def read_scales_file(path: Path) -> dict[str, Scales]:
    """Return the scales for each input, or none if there is no such file.

    Raises:
        ArtifactError: The file is not valid.
    """
    if not path.exists():
        return {}
    try:
        return _TABLE.validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
        raise ArtifactError(
            f"{problem}; correct the file, or delete it and tune again", path
        ) from None
