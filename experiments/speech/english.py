"""English: a Hugging Face model's letters, decoded with and without a language model."""

from itertools import groupby
from pathlib import Path

from experiments.speech.systems import CHANGE, ERRORS, OUT, built, listen, outcome
from lmforge.asr.eval_sets import Material
from lmforge.audio.manifest import read_manifest
from lmforge.engine.cache import Stages
from lmforge.pipeline.runner import Steps
from lmforge.recipe import Recipe, parse_recipe
from tools.doc_tables import record, write_lines


def english(stages: Stages, data: Path) -> None:
    """Another model's own letters. The first 30 clips tune the decoder, and the rest test it."""
    clips = read_manifest(str(data / "speech/en_common_voice/train.tsv"))
    for name, some in (("dev", clips[:30]), ("test", clips[30:])):
        write_lines(OUT / f"en-{name}.tsv", ["path\ttext", *(f"{c.path}\t{c.text}" for c in some)])
    recipe = _english_recipe(data)
    material = Material.from_recipe(recipe)
    steps = Steps(stages, recipe, material.transcripts)
    build, names = built(steps, material, "english"), material.layout.names
    found, sounds = listen(build, material)["speech"], material.tests["speech"]
    best = ([names[c] for c, _ in groupby(s.parts[0].posteriors.argmax(axis=1))] for s in sounds)
    letters = ("".join(token for token in tokens if len(token) == 1) for tokens in best)
    greedy = outcome(build, found.said, [text.replace("|", " ").lower() for text in letters])
    systems = {"the best letter of each frame": greedy, "a 3-gram of English queries": found}
    rows = ([name, each.rate, each.against(greedy)] for name, each in systems.items())
    record("speech-english", ["decoding", ERRORS, CHANGE], rows)


def _english_recipe(data: Path) -> Recipe:
    speech = {"speech_dev": "en-dev.tsv", "speech": "en-test.tsv", "decode": 0}
    table = {
        "sources": {"queries": {"path": str(data / "queries/english.txt.gz")}},
        "model": {"order": 3},
        "rescoring": {"units": []},
        "evaluate": {"acoustic": "facebook/wav2vec2-base-960h", **speech},
    }
    return parse_recipe(table, "English", OUT)
