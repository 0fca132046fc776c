"""The experiments on real speech in docs/results.md. `make speech` first trains the models.

Usage: python -m experiments.speech DATA [cantonese] [mandarin] [english]
"""

import os
import sys
from pathlib import Path

from experiments.speech.cantonese import cantonese
from experiments.speech.english import english
from experiments.speech.mandarin import mandarin
from lmforge.cli.console import step
from lmforge.engine.session import open_stages

EXPERIMENTS = {"cantonese": cantonese, "mandarin": mandarin, "english": english}


def main(data: str, *only: str) -> None:
    os.environ["LMFORGE_DATA"] = str(Path(data).resolve())
    with open_stages(progress=step) as stages:
        for language, experiment in EXPERIMENTS.items():
            if language in only or not only:
                experiment(stages, Path(data).resolve())


if __name__ == "__main__":
    main(*sys.argv[1:])
