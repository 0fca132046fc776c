"""English: a Hugging Face model's letters, decoded with and without a language model."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from experiments.speech.systems import (
    CHANGE,
    ERRORS,
    OUT,
    build_recipe,
    evaluate_system,
    score_system,
    write_manifest,
)
from lmforge.acoustic.inference import ClipFrames
from lmforge.asr.eval_sets import EvalSets
from lmforge.audio.manifest import read_manifest
from lmforge.engine.cache import StageCache
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import Recipe, parse_recipe
from tools.doc_tables import update_doc_table


def run_english(stages: StageCache, data: Path) -> None:
    """Compare greedy decoding with a 3-gram's. The first 30 clips tune, and the rest test."""
    clips = read_manifest(str(data / "speech/en_common_voice/train.tsv"))
    write_manifest("en-dev", clips[:30])
    write_manifest("en-test", clips[30:])
    recipe = _make_recipe(data)
    eval_sets = EvalSets.from_recipe(recipe)
    pipeline = Pipeline(stages, recipe, eval_sets.transcripts)
    build = build_recipe(pipeline, eval_sets, "english")
    found = evaluate_system(build, eval_sets)["speech"]
    texts = [
        _decode_greedily(clip, eval_sets.column_map.names) for clip in eval_sets.tests["speech"]
    ]
    greedy = score_system(build, found.refs, texts)
    systems = {"the best letter of each frame": greedy, "a 3-gram of English queries": found}
    rows = ([name, each.rate, each.against(greedy)] for name, each in systems.items())
    update_doc_table("speech-english", ["decoding", ERRORS, CHANGE], rows)


def _decode_greedily(clip: ClipFrames, tokens: Sequence[str]) -> str:
    """Return the best letter of each frame, without repeats, blanks or other special tokens."""
    best = [tokens[column] for column, _ in groupby(clip.segments[0].frames.argmax(axis=1))]
    return "".join(token for token in best if len(token) == 1).replace("|", " ").lower()


def _make_recipe(data: Path) -> Recipe:
    speech = {"speech_dev": "en-dev.tsv", "speech": "en-test.tsv", "decode": 0}
    table = {
        "sources": {"queries": {"path": str(data / "queries/english.txt.gz")}},
        "model": {"order": 3},
        "rescoring": {"units": []},
        "evaluate": {"acoustic": "facebook/wav2vec2-base-960h", **speech},
    }
    return parse_recipe(table, "English", OUT)
