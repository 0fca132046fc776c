"""The experiments on real speech in docs/results.md. `make speech` first trains the models.

Usage: python -m experiments.speech DATA [NAME...]

A name is headline, self-training, cantonese, mandarin, english, gmm-mandarin or gmm-cantonese.
The first two and the last two need no `make`.
"""

import os
import sys
from pathlib import Path

from experiments.speech.cantonese import run_cantonese
from experiments.speech.english import run_english
from experiments.speech.gmm import run_gmm_cantonese, run_gmm_mandarin
from experiments.speech.headline import run_headline
from experiments.speech.mandarin import run_mandarin
from experiments.speech.self_training import run_self_training
from lmforge.cli.console import step
from lmforge.engine.session import open_stage_cache

EXPERIMENTS = {
    "headline": run_headline,
    "self-training": run_self_training,
    "cantonese": run_cantonese,
    "mandarin": run_mandarin,
    "english": run_english,
    "gmm-mandarin": run_gmm_mandarin,
    "gmm-cantonese": run_gmm_cantonese,
}


def main(data: str, *only: str) -> None:
    os.environ["LMFORGE_DATA"] = str(Path(data).resolve())
    with open_stage_cache(progress=step) as stages:
        for name in only or EXPERIMENTS:
            EXPERIMENTS[name](stages, Path(data).resolve())


if __name__ == "__main__":
    main(*sys.argv[1:])
