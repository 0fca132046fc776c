"""Cantonese: error rates by language model, model size, phone set and acoustic training."""

import json
import re
from pathlib import Path

import numpy as np
from rapidfuzz import fuzz, process

from experiments.speech.systems import (
    ACOUSTIC,
    CHANGE,
    ERRORS,
    MIXED,
    OUT,
    VOICE,
    Outcome,
    built,
    listen,
    phone_sets,
    through,
)
from lmforge.asr.eval_sets import Material
from lmforge.asr.recognizer import unigram_decoder
from lmforge.builds.folder import Build
from lmforge.core.han import HAN
from lmforge.core.locale import YUE_HK
from lmforge.engine.cache import Stages
from lmforge.io.builtin_corpora import bundled_records
from lmforge.metrics.perplexity import measure
from lmforge.normalize.prose import split_sentences
from lmforge.normalize.script.convert import convert
from lmforge.pipeline.runner import Steps
from lmforge.recipe import parse_recipe, read_recipe
from tools.doc_tables import ROOT, record, write_lines

SIZES = (150_000, 300_000, 1_000_000)
RUN, ALIKE = 6, 60  # characters in common, or percent of them, that make a sentence suspect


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
    recipe = read_recipe(ROOT / "recipes/speech.toml")
    material = Material.from_recipe(recipe)
    steps = Steps(stages, recipe, material.transcripts)
    write_ctcpc(material.transcripts)
    build = built(steps, material, "cantonese")
    partial = listen(build, material)
    full = listen(build, through(material, "yue-full", VOICE, MIXED))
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
    against_none(steps, material, build, partial[VOICE])
    by_size(steps, material, build)
    three_models(steps, material, data)
    heads = {"separate-tone": "yue-brief", "initial-final": "yue-initial-final"}
    phone_sets(
        "speech-cantonese-phones", steps, material, build, heads | {"main-vowel": "yue-main-vowel"}
    )
    training_choices()


def against_none(steps: Steps, material: Material, build: Build, rescored: Outcome) -> None:
    inventory = material.layout.inventory
    systems = {
        "none: every character and word equally likely": unigram_decoder(build, inventory, True),
        "its unigrams": unigram_decoder(build, inventory),
    }
    found = {name: listen(build, material, decoder)[VOICE] for name, decoder in systems.items()}
    found["character 4-gram, rescored with words"] = rescored
    first = next(iter(found.values()))
    rows = ([name, each.rate, each.against(first)] for name, each in found.items())
    record("speech-no-model", ["language model", ERRORS, CHANGE], rows)


def by_size(steps: Steps, material: Material, whole: Build) -> None:
    rows, first = [], None
    for size in (*SIZES, steps.recipe.model.size):
        build = built(
            steps.varied(steps.recipe.model.model_copy(update={"size": size})), material, "sized"
        )
        found = listen(build, material)[VOICE]
        first = first or found
        perplexity = measure(build.model(), whole.processor.units.sentences(found.said)).perplexity
        rows.append([f"{size:,}", f"{perplexity:.0f}", found.rate, found.against(first)])
    record("speech-size", ["n-grams", "perplexity", ERRORS, CHANGE], rows)


def three_models(steps: Steps, material: Material, data: Path) -> None:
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
        build = built(Steps(steps.stages, recipe, steps.transcripts), material, "three-models")
        found = listen(build, material)[VOICE]
        parts = map(found.part, ("cantonese_terms", "other_characters"))
        rows.append([name, found.rate, *parts, found.against(before or found)])
        before = found
    headers = ["model", ERRORS, "in Cantonese terms", "in other characters"]
    record("speech-three-models", [*headers, "change from the row above"], rows)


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
