"""English: a Hugging Face model's letters, decoded with and without a language model."""

from itertools import groupby
from pathlib import Path

from experiments.speech.systems import (
    CHANGE,
    ERRORS,
    OUT,
    build_recipe,
    evaluate_system,
    score_system,
)
from lmforge.asr.eval_sets import EvalSets
from lmforge.audio.manifest import read_manifest
from lmforge.engine.cache import StageCache
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import Recipe, parse_recipe
from tools.doc_tables import update_doc_table, write_lines


def run_english(stages: StageCache, data: Path) -> None:
    """Another model's own letters. The first 30 clips tune the decoder, and the rest test it."""
    clips = read_manifest(str(data / "speech/en_common_voice/train.tsv"))
    for name, some in (("dev", clips[:30]), ("test", clips[30:])):
        write_lines(OUT / f"en-{name}.tsv", ["path\ttext", *(f"{c.path}\t{c.text}" for c in some)])
    recipe = _english_recipe(data)
    eval_sets = EvalSets.from_recipe(recipe)
    pipeline = Pipeline(stages, recipe, eval_sets.transcripts)
    build, names = build_recipe(pipeline, eval_sets, "english"), eval_sets.column_map.names
    found, sounds = evaluate_system(build, eval_sets)["speech"], eval_sets.tests["speech"]
    best = ([names[c] for c, _ in groupby(s.segments[0].posteriors.argmax(axis=1))] for s in sounds)
    letters = ("".join(token for token in tokens if len(token) == 1) for tokens in best)
    greedy = score_system(build, found.refs, [text.replace("|", " ").lower() for text in letters])
    systems = {"the best letter of each frame": greedy, "a 3-gram of English queries": found}
    rows = ([name, each.rate, each.against(greedy)] for name, each in systems.items())
    update_doc_table("speech-english", ["decoding", ERRORS, CHANGE], rows)


def _english_recipe(data: Path) -> Recipe:
    speech = {"speech_dev": "en-dev.tsv", "speech": "en-test.tsv", "decode": 0}
    table = {
        "sources": {"queries": {"path": str(data / "queries/english.txt.gz")}},
        "model": {"order": 3},
        "rescoring": {"units": []},
        "evaluate": {"acoustic": "facebook/wav2vec2-base-960h", **speech},
    }
    return parse_recipe(table, "English", OUT)
