"""The experiments on real speech in docs/results.md. `make speech` first trains the models.

Usage: python -m experiments.speech DATA [cantonese] [mandarin] [english]
"""

import json
import os
import re
import sys
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
from rapidfuzz import fuzz, process

from experiments.speech.systems import Outcome, listen, outcome
from lmforge.api._build import open_stages
from lmforge.asr.eval_sets import Material
from lmforge.asr.recognizer import unigram_decoder
from lmforge.audio.manifest import read_manifest
from lmforge.builds.folder import Build
from lmforge.cli.console import step
from lmforge.core.han import HAN
from lmforge.core.locale import YUE_HK
from lmforge.engine.cache import Stages
from lmforge.io.builtin_corpora import bundled_records
from lmforge.lexicon.phones import phone_set
from lmforge.metrics.perplexity import measure
from lmforge.normalize.prose import split_sentences
from lmforge.normalize.script.convert import convert
from lmforge.pipeline.runner import Steps
from lmforge.recipe import Recipe, parse_recipe, read_recipe
from lmforge.workflows.build import build as write_build
from tools.doc_tables import ROOT, lines, record, write_lines

OUT, ACOUSTIC = ROOT / "build/speech", ROOT / "build/acoustic"
VOICE, MIXED = "Common Voice", "code-mixed"
ERRORS, CHANGE = "errors % (95% interval)", "change from the first row"
SIZES = (150_000, 300_000, 1_000_000)
RUN, ALIKE = 6, 60  # characters in common, or percent of them, that make a sentence suspect


def built(steps: Steps, name: str, material: Material | None = None) -> Build:
    """With `material`, the clips need not go through the acoustic model again."""
    steps.material = material or steps.material
    write_build(steps, OUT / name)
    return Build(OUT / name)


def through(steps: Steps, acoustic: str, *tests: str) -> Material:
    """The same clips, through another acoustic model."""
    settings = steps.recipe.evaluate
    speech = {name: settings.speech[name] for name in tests}
    changes = {"acoustic": str(ACOUSTIC / acoustic), "speech": speech}
    return replace(steps.material, settings=settings.model_copy(update=changes))


def write_ctcpc(transcripts: list[str]) -> None:
    """It holds Common Voice's sentences, some in other spellings that exclusion would miss."""

    def han(text: str) -> str:
        return re.sub(f"[^{HAN}]", "", convert(text, YUE_HK))

    def runs(text: str) -> set[str]:
        return {text[start : start + RUN] for start in range(len(text) - RUN + 1)}

    held = [text for each in transcripts for part in split_sentences(each) if (text := han(part))]
    shared = set().union(*map(runs, held))
    sentences = bundled_records("ctcpc").batch.lines()
    plain = list(map(han, sentences))
    likeness = process.cdist(plain, held, scorer=fuzz.ratio, dtype=np.uint8).max(axis=1)
    kept = [
        sentence
        for sentence, text, alike in zip(sentences, plain, likeness, strict=True)
        if alike < ALIKE and shared.isdisjoint(runs(text))
    ]
    print(f"CTCPC keeps {len(kept):,} of {len(sentences):,} sentences")
    write_lines(OUT / "ctcpc.txt", kept)


def cantonese(stages: Stages, data: Path) -> None:
    steps = Steps(stages, read_recipe(ROOT / "recipes/speech.toml"))
    write_ctcpc(steps.material.transcripts)
    build = built(steps, "cantonese")
    partial = listen(build, steps.material)
    full = listen(build, through(steps, "yue-full", VOICE, MIXED))
    speeds = {n: test["real_time_factor"] for n, test in build.report()["speech"]["tests"].items()}
    record(
        "speech-cantonese",
        ["test set", "clips", "tokens", ERRORS, "times real time, one core"],
        (
            [name, len(each.said), f"{each.figures['tokens']:,}", each.rate, f"{speeds[name]:.3f}"]
            for name, each in partial.items()
        ),
    )
    record(
        "speech-sharing",
        ["sharing", ERRORS, "Chinese", "English", CHANGE, "on Common Voice"],
        (
            [
                *(name, each[MIXED].rate, each[MIXED].part("chinese"), each[MIXED].part("english")),
                *(each[MIXED].against(partial[MIXED]), each[VOICE].rate),
            ]
            for name, each in (("partial", partial), ("full", full))
        ),
    )
    against_none(steps, build, partial[VOICE])
    by_size(steps, build)
    three_models(steps, data)
    heads = {"separate-tone": "yue-brief", "initial-final": "yue-initial-final"}
    phone_sets("speech-cantonese-phones", steps, build, heads | {"main-vowel": "yue-main-vowel"})
    training_choices()


def against_none(steps: Steps, build: Build, rescored: Outcome) -> None:
    inventory, material = steps.material.layout.inventory, steps.material
    systems = {
        "none: every character and word equally likely": unigram_decoder(build, inventory, True),
        "its unigrams": unigram_decoder(build, inventory),
    }
    found = {name: listen(build, material, decoder)[VOICE] for name, decoder in systems.items()}
    found["character 4-gram, rescored with words"] = rescored
    first = next(iter(found.values()))
    rows = ([name, each.rate, each.against(first)] for name, each in found.items())
    record("speech-no-model", ["language model", ERRORS, CHANGE], rows)


def by_size(steps: Steps, whole: Build) -> None:
    rows, first = [], None
    for size in (*SIZES, steps.recipe.model.size):
        build = built(steps.varied(steps.recipe.model.model_copy(update={"size": size})), "sized")
        found = listen(build, steps.material)[VOICE]
        first = first or found
        perplexity = measure(build.model(), whole.processor.units.sentences(found.said)).perplexity
        rows.append([f"{size:,}", f"{perplexity:.0f}", found.rate, found.against(first)])
    record("speech-size", ["n-grams", "perplexity", ERRORS, CHANGE], rows)


def three_models(steps: Steps, data: Path) -> None:
    hansard = {"path": str(data / "text/zh_legco.txt.gz"), "prose": True}
    formal = {"hansard": hansard | {"translate": True}}
    models = {
        "Standard Chinese": {"hansard": hansard},
        "formal Cantonese": formal,
        "colloquial": formal | {"forum": hansard | {"path": str(data / "text/yue_lihkg.txt.gz")}},
    }
    rows, before = [], None
    for name, sources in models.items():
        changes = {"sources": sources, "model": {"order": 3}, "rescoring": {"units": []}}
        recipe = parse_recipe(steps.recipe.model_dump() | changes, name)
        build = built(Steps(steps.stages, recipe), "three-models", steps.material)
        found = listen(build, steps.material)[VOICE]
        parts = map(found.part, ("cantonese_terms", "other_characters"))
        rows.append([name, found.rate, *parts, found.against(before or found)])
        before = found
    headers = ["model", ERRORS, "in Cantonese terms", "in other characters"]
    record("speech-three-models", [*headers, "change from the row above"], rows)


def phone_sets(table: str, steps: Steps, build: Build, heads: dict[str, str]) -> None:
    rows, first = [], None
    for phones, head in heads.items():
        is_own = str(ACOUSTIC / head) == steps.recipe.evaluate.acoustic
        found = listen(build, steps.material if is_own else through(steps, head, VOICE))[VOICE]
        first = first or found
        units = len(phone_set(build.locale, phones).units)
        rows.append([f"`{phones}`", f"{units:,}", found.rate, found.against(first)])
    record(table, ["phone set", "units", ERRORS, CHANGE], rows)


def training_choices() -> None:
    choices = {
        "yue-partial": "the defaults: 20 epochs",
        "yue-brief": "6 epochs",
        "yue-no-pitch": "6 epochs, without pitch",
        "yue-no-syllables": "6 epochs, without the isolated syllables",
        "yue-no-perturbation": "6 epochs, without those or perturbation",
    }
    rows = []
    for name, choice in choices.items():
        training = json.loads((ACOUSTIC / name / "acoustic.json").read_bytes())["training"]
        rows.append([choice, f"{min(training['dev_error_rates']):.1f}"])
    record("speech-training", ["training", "dev units wrong, %"], rows)


def mandarin(stages: Stages, data: Path) -> None:
    news = lines(data / "text/zh_peoples_daily_words.txt.gz")[:-1000]  # the rest is a test set
    write_lines(OUT / "news.txt", (paragraph.replace(" ", "") for paragraph in news))
    steps = Steps(stages, read_recipe(ROOT / "recipes/speech-mandarin.toml"))
    heads = {name: f"cmn-{name}" for name in ("initial-final", "main-vowel", "syllable")}
    phone_sets("speech-mandarin", steps, built(steps, "mandarin"), heads)


def english(stages: Stages, data: Path) -> None:
    """Another model's own letters. The first 30 clips tune the decoder, and the rest test it."""
    clips = read_manifest(str(data / "speech/en_common_voice/train.tsv"))
    for name, some in (("dev", clips[:30]), ("test", clips[30:])):
        write_lines(OUT / f"en-{name}.tsv", ["path\ttext", *(f"{c.path}\t{c.text}" for c in some)])
    steps = Steps(stages, _english_recipe(data))
    build, names = built(steps, "english"), steps.material.layout.names
    found, sounds = listen(build, steps.material)["speech"], steps.material.tests["speech"]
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


def main(data: str, *only: str) -> None:
    os.environ["LMFORGE_DATA"] = str(Path(data).resolve())
    with open_stages(progress=step) as stages:
        for experiment in (cantonese, mandarin, english):
            if experiment.__name__ in only or not only:
                experiment(stages, Path(data).resolve())


if __name__ == "__main__":
    main(*sys.argv[1:])
