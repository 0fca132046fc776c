"""Mandarin: the error rate with each phone set."""

from pathlib import Path

from experiments.speech.systems import OUT, built, phone_sets
from lmforge.asr.eval_sets import Material
from lmforge.engine.cache import Stages
from lmforge.pipeline.runner import Steps
from lmforge.recipe import read_recipe
from tools.doc_tables import ROOT, lines, write_lines


def mandarin(stages: Stages, data: Path) -> None:
    news = lines(data / "text/zh_peoples_daily_words.txt.gz")[:-1000]  # the rest is a test set
    write_lines(OUT / "news.txt", (paragraph.replace(" ", "") for paragraph in news))
    recipe = read_recipe(ROOT / "recipes/speech-mandarin.toml")
    material = Material.from_recipe(recipe)
    steps = Steps(stages, recipe, material.transcripts)
    heads = {name: f"cmn-{name}" for name in ("initial-final", "main-vowel", "syllable")}
    phone_sets("speech-mandarin", steps, material, built(steps, material, "mandarin"), heads)
