"""Keep what was tuned in a build when it is built again.

Tuning needs the user's recogniser and dev data, so a recipe cannot make it again. It lives in
scales.json, and in any file under tuning/.
"""

import json
import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lmforge.builds.folder import MANIFEST, REPORT, SCALES, TUNING
from lmforge.builds.scales import read_scales_file, write_scales_file


def carry_over_tuning(old: Path, new: Path) -> dict[str, Any]:
    """Copy the tuning of the build in `old`, if there is one, into the finished build in `new`.

    Scales that the new build has tuned replace those that the old build tuned, but not those that
    the user has tuned or edited since.

    Returns:
        Two fields for the new manifest. "carried_over" names what was copied: the keys of scales,
        and paths under tuning/. "tuned_by_build" has the scales that the user did not tune.
    """
    fresh = read_scales_file(new / SCALES)
    earlier = read_scales_file(old / SCALES)
    recorded = _read_tuned_by_build(old)
    users = {key: each for key, each in earlier.items() if asdict(each) != recorded.get(key)}
    scales = earlier | fresh | users
    carried = sorted(key for key in earlier if key in users or key not in fresh)
    if carried:
        write_scales_file(new / SCALES, scales)

    if (old / TUNING).is_dir():
        shutil.copytree(old / TUNING, new / TUNING)
        files = sorted(path for path in (new / TUNING).rglob("*") if path.is_file())
        carried += (path.relative_to(new).as_posix() for path in files)
    automatic = {key: asdict(each) for key, each in scales.items() if key not in users}
    return {"carried_over": carried, "tuned_by_build": automatic}


def _read_tuned_by_build(build: Path) -> dict[str, Any]:
    """Return the scales that a build tuned by itself, or none if that cannot be told."""
    # Building again is the remedy for a damaged build, so damage must not stop it.
    with suppress(OSError, ValueError, KeyError, TypeError):
        manifest = json.loads((build / MANIFEST).read_bytes())
        if "tuned_by_build" in manifest:
            return dict(manifest["tuned_by_build"])
        # Builds of version 0.1.0 have them only in the report.
        report = json.loads((build / REPORT).read_bytes())
        scales = dict(report["recognition"]["scales"])
        if report["speech"]:
            scales[report["speech"]["graph"]] = report["speech"]["scales"]
        return scales
    return {}
