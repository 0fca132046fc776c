"""Keep what was tuned in a build when it is built again.

Tuning needs the user's recogniser and dev data, so a recipe cannot make it again. It lives in
scales.json, and in any file under tuning/.
"""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lmforge.builds.folder import MANIFEST, REPORT, SCALES, TUNING
from lmforge.builds.scales import read_scales_file, write_scales_file
from lmforge.decode.scales import Scales


class TuningRecord(NamedTuple):
    """Where a build's tuning came from. `Manifest` has fields of the same names."""

    carried_over: list[str]
    tuned_by_build: dict[str, Scales]


def carry_over_tuning(old: Path, new: Path) -> TuningRecord:
    """Copy the tuning of the build in `old`, if there is one, into the finished build in `new`.

    Scales that the new build has tuned replace those that the old build tuned, but not those that
    the user has tuned or edited since.

    Raises:
        UserError: Either build's scales.json is damaged.
    """
    fresh = read_scales_file(new / SCALES)
    earlier = read_scales_file(old / SCALES)
    recorded = _read_tuned_by_build(old)
    tuned_by_user = {key: each for key, each in earlier.items() if each != recorded.get(key)}
    scales = earlier | fresh | tuned_by_user
    carried = sorted(key for key in earlier if key in tuned_by_user or key not in fresh)
    if carried:
        write_scales_file(new / SCALES, scales)

    if (old / TUNING).is_dir():
        shutil.copytree(old / TUNING, new / TUNING)
        files = sorted(path for path in (new / TUNING).rglob("*") if path.is_file())
        carried += (path.relative_to(new).as_posix() for path in files)
    tuned_by_build = {key: each for key, each in scales.items() if key not in tuned_by_user}
    return TuningRecord(carried, tuned_by_build)


def _read_tuned_by_build(build: Path) -> dict[str, Scales]:
    """Return the scales that a build tuned by itself, or none if that cannot be told."""
    # Building again is the remedy for a damaged build, so damage must not stop it.
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        stored = json.loads((build / MANIFEST).read_bytes()).get("tuned_by_build")
        if stored is None:  # builds of version 0.1.0 have them only in the report
            report = json.loads((build / REPORT).read_bytes())
            stored = report["recognition"]["scales"]
            if report["speech"]:
                stored[report["speech"]["graph"]] = report["speech"]["scales"]
        return {key: Scales(**fields) for key, fields in stored.items()}
    return {}
