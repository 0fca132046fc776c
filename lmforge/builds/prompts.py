"""A build's prompts: its logs' commonest whole queries, for speakers to read and for hotwords."""

import json
from collections.abc import Mapping
from pathlib import Path

from lmforge.builds.folder import BuildDir

PROMPTS = "text/prompts.json"


def write_prompts(folder: Path, prompts: Mapping[str, float]) -> None:
    """Write each query's spoken form and count into a new build."""
    (folder / PROMPTS).write_bytes(json.dumps(prompts, ensure_ascii=False, indent=1).encode())


def read_prompts(build: BuildDir) -> dict[str, float]:
    """Return each query's count by its spoken form. A build made by version 0.1.0 stored none."""
    if PROMPTS not in build.manifest.sha256:
        return {}
    with build.reading(PROMPTS) as file:
        return dict(json.loads(file.read_bytes()))
