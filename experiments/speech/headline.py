"""The shipped model with recipes/speech.toml: with and without CTCPC, short and in noise."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from rapidfuzz import fuzz, process

from experiments.speech.systems import (
    ERRORS,
    OUT,
    VOICE,
    build_recipe,
    evaluate_system,
    with_settings,
    write_manifest,
)
from lmforge.acoustic.inference import MAX_UTTERANCE_SECONDS
from lmforge.asr.eval_sets import EvalSets
from lmforge.audio.manifest import Clip, read_manifest
from lmforge.audio.read import read_audio
from lmforge.audio.segment import SAMPLE_RATE, trim_silence
from lmforge.builds.folder import BuildDir
from lmforge.core.arrays import Float32s
from lmforge.core.han import HAN
from lmforge.core.locale import YUE_HK
from lmforge.engine.cache import StageCache
from lmforge.io.builtin_corpora import read_builtin_corpus
from lmforge.normalize.prose import split_sentences
from lmforge.normalize.script.convert import convert_each
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import parse_recipe, read_recipe
from tools.doc_tables import ROOT, read_nonempty_lines, update_doc_table, write_lines

# A sentence is left out if it is this much like a transcript.
SHARED_RUN = 6  # characters in a row
SIMILARITY = 60  # percent
MAX_QUERY_SECONDS = 3
BABBLE_SPEAKERS = 6
BABBLE_SNR_DECIBELS = 10


def run_headline(stages: StageCache, data: Path) -> None:
    """Build the recipe with and without CTCPC, and write the table of their error rates."""
    pipeline, eval_sets = prepare_cantonese(stages, data)
    whole = build_recipe(pipeline, eval_sets, "cantonese")
    without = build_recipe(leave_out_ctcpc(pipeline), eval_sets, "cantonese-without-ctcpc")
    write_headline(whole, without, eval_sets, data)


def prepare_cantonese(stages: StageCache, data: Path) -> tuple[Pipeline, EvalSets]:
    """Write the text files that recipes/speech.toml needs, and return its pipeline and clips."""
    recipe = read_recipe(ROOT / "recipes/speech.toml")
    eval_sets = EvalSets.from_recipe(recipe)
    pairs = read_nonempty_lines(data / "parallel/dictionary_train.tsv")
    corpora = {
        "ctcpc": read_builtin_corpus("ctcpc").batch.lines(),
        "examples": [pair.split("\t")[1] for pair in pairs],
    }
    for name, sentences in corpora.items():
        write_lines(OUT / f"{name}.txt", _drop_similar(sentences, eval_sets.transcripts))
    entries = read_nonempty_lines(ROOT / "lmforge/lexicon/data/jyutping_words.tsv.gz")[1:]
    headwords = (entry.split("\t")[0] for entry in entries)
    write_lines(OUT / "headwords.txt", (word for word in headwords if len(word) > 1))
    return Pipeline(stages, recipe, eval_sets.transcripts), eval_sets


def leave_out_ctcpc(pipeline: Pipeline) -> Pipeline:
    """Return the pipeline of the same recipe without that source."""
    table = pipeline.recipe.model_dump()
    del table["sources"]["ctcpc"]
    return Pipeline(pipeline.stages, parse_recipe(table, "without CTCPC"), pipeline.transcripts)


def write_headline(whole: BuildDir, without: BuildDir, eval_sets: EvalSets, data: Path) -> None:
    """Write the table of both builds' error rates, on the recipe's clips and on altered ones."""
    speech = eval_sets.settings.speech
    speech = speech | _write_altered_sets(read_manifest(*speech[VOICE]), data)
    sets = with_settings(eval_sets, speech=speech)
    others = evaluate_system(without, sets)
    update_doc_table(
        "speech-cantonese",
        ["test set", "clips", "tokens", ERRORS, "without CTCPC"],
        (
            [name, len(each.refs), f"{each.stats.tokens:,}", each.rate, others[name].rate]
            for name, each in evaluate_system(whole, sets).items()
        ),
    )


def _drop_similar(sentences: Sequence[str], transcripts: Sequence[str]) -> list[str]:
    """Return the sentences that resemble no dev or test transcript.

    CTCPC holds Common Voice's sentences, some in other spellings that exact matching would miss.
    """

    def keep_han(texts: Sequence[str]) -> list[str]:
        return [re.sub(f"[^{HAN}]", "", text) for text in convert_each(texts, YUE_HK)]

    def find_runs(text: str) -> set[str]:
        return {text[start : start + SHARED_RUN] for start in range(len(text) - SHARED_RUN + 1)}

    parts = [part for transcript in transcripts for part in split_sentences(transcript)]
    held = list(filter(None, keep_han(parts)))
    shared = set().union(*map(find_runs, held))
    plain = keep_han(sentences)
    likeness = process.cdist(plain, held, scorer=fuzz.ratio, dtype=np.uint8).max(axis=1)
    return [
        sentence
        for sentence, text, alike in zip(sentences, plain, likeness, strict=True)
        if alike < SIMILARITY and shared.isdisjoint(find_runs(text))
    ]


def _write_altered_sets(clips: Sequence[Clip], data: Path) -> dict[str, list[str]]:
    """Write the clips that are as short as queries once trimmed, and all of them in babble."""
    crowd = read_manifest(str(data / "speech/cmn_common_voice/dev.tsv"))
    random = np.random.default_rng(0)
    short = []
    noisy = []
    for clip in clips:
        samples = read_audio(clip.path, MAX_UTTERANCE_SECONDS)
        speech = trim_silence(samples)
        if len(speech) <= MAX_QUERY_SECONDS * SAMPLE_RATE:
            short.append(_write_clip(clip, "short", speech))
        babble = np.zeros_like(samples)
        for index in random.choice(len(crowd), BABBLE_SPEAKERS, replace=False):
            voice = trim_silence(read_audio(crowd[index].path, MAX_UTTERANCE_SECONDS))
            babble += np.resize(voice / voice.std(), len(samples))
        gain = speech.std() / babble.std() * 10 ** (-BABBLE_SNR_DECIBELS / 20)
        noisy.append(_write_clip(clip, "noisy", samples + gain * babble))
    return {
        "Common Voice, trimmed to 3 s or less": [str(write_manifest("short", short))],
        "Common Voice, with babble added": [str(write_manifest("noisy", noisy))],
    }


def _write_clip(clip: Clip, folder: str, samples: Float32s) -> Clip:
    path = OUT / folder / f"{clip.id}.wav"
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, SAMPLE_RATE, "FLOAT")
    return clip._replace(path=str(path))
