"""Mandarin: the error rate with each phone set."""

from pathlib import Path

from experiments.speech.systems import OUT, build_recipe, compare_phone_sets
from lmforge.asr.eval_sets import EvalSets
from lmforge.engine.cache import StageCache
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import Recipe, read_recipe
from tools.doc_tables import ROOT, read_nonempty_lines, write_lines


def read_mandarin_recipe(data: Path) -> Recipe:
    """Write the news text that the Mandarin recipe needs, and return the recipe."""
    paragraphs = read_nonempty_lines(data / "text/zh_peoples_daily_words.txt.gz")
    news = paragraphs[:-1000]  # the rest is a test set
    write_lines(OUT / "news.txt", (paragraph.replace(" ", "") for paragraph in news))
    return read_recipe(ROOT / "recipes/speech-mandarin.toml")


def run_mandarin(stages: StageCache, data: Path) -> None:
    """Build the Mandarin recipe, and write the table of its phone sets."""
    recipe = read_mandarin_recipe(data)
    eval_sets = EvalSets.from_recipe(recipe)
    pipeline = Pipeline(stages, recipe, eval_sets.transcripts)
    heads = {name: f"cmn-{name}" for name in ("initial-final", "main-vowel", "syllable")}
    compare_phone_sets(
        "speech-mandarin", pipeline, eval_sets, build_recipe(pipeline, eval_sets, "mandarin"), heads
    )
