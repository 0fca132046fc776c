"""Self-training on Mandarin: how much of the gap between one labelled hour and five it closes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from experiments.speech.mandarin import read_mandarin_recipe
from experiments.speech.systems import (
    ACOUSTIC,
    CHANGE,
    ERRORS,
    Outcome,
    build_without_speech,
    write_manifest,
)
from lmforge import api
from lmforge.acoustic.feature_cache import FeatureCache
from lmforge.acoustic.model import Network
from lmforge.asr.evaluate import evaluate
from lmforge.asr.recognizer import Recognizer
from lmforge.asr.tune import tune
from lmforge.asr.utterances import Utterance, UtteranceSet, make_transcribed_set
from lmforge.audio.manifest import Clip, read_manifest
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import write_scales
from lmforge.cli.console import step
from lmforge.core.drops import Drops
from lmforge.engine.cache import StageCache
from lmforge.metrics.error_rate import count_errors
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import parse_recipe
from tools.doc_tables import update_doc_table

LABELED_SPEAKERS = 5  # the first in the manifest, who speak for about an hour
ENCODER = "openai/whisper-base"
FURTHER_EPOCHS = 5
BOOTSTRAP_SAMPLES = 1000


def run_self_training(stages: StageCache, data: Path) -> None:
    """Train on one hour, go on with the other four with and without their text, and compare."""
    corpus = data / "speech/cmn_common_voice"
    train, dev, test = (read_manifest(f"{corpus}/{name}.tsv") for name in ("train", "dev", "test"))
    dev = dev[::2]
    speakers = list(dict.fromkeys(clip.speaker for clip in train))[:LABELED_SPEAKERS]
    others = [clip for clip in train if clip.speaker not in speakers]
    hour = write_manifest("cmn-hour", [clip for clip in train if clip.speaker in speakers])
    labeled = write_manifest("cmn-labeled", others)
    unlabeled = write_manifest("cmn-unlabeled", [clip._replace(text="") for clip in others])
    build = _build_without(stages, data, hour, [*others, *dev, *test])

    fit = partial(api.train_acoustic, dev=[write_manifest("cmn-dev", dev)], progress=step)
    first = ACOUSTIC / "cmn-hour"
    fit([hour], first, locale="cmn-CN", phones="main-vowel", encoder=ENCODER, pitch=False)
    before = _tune_and_test(build, first, dev, test)
    go_on = partial(fit, acoustic=first, epochs=FURTHER_EPOCHS)
    print(go_on([hour, unlabeled], ACOUSTIC / "cmn-self-trained", build=build.path))
    after = _tune_and_test(build, ACOUSTIC / "cmn-self-trained", dev, test)
    go_on([hour, labeled], ACOUSTIC / "cmn-five-hours")
    ceiling = _tune_and_test(build, ACOUSTIC / "cmn-five-hours", dev, test)

    closed = _format_gap_closed(before, after, ceiling)
    rows = [
        ["one labelled hour", before.rate, "", ""],
        ["and four hours with no text", after.rate, after.against(before), closed],
        ["and those four with their text", ceiling.rate, ceiling.against(before), ""],
    ]
    update_doc_table("speech-self-training", ["training", ERRORS, CHANGE, "gap closed, %"], rows)


def _build_without(stages: StageCache, data: Path, hour: Path, unseen: Sequence[Clip]) -> BuildDir:
    """Build the Mandarin recipe with the labelled hour's text, and no other clip's."""
    table = read_mandarin_recipe(data).model_dump()
    table["sources"]["transcripts"]["path"] = str(hour)
    recipe = parse_recipe(table, "self-training")
    pipeline = Pipeline(stages, recipe, [clip.text or "" for clip in unseen])
    return build_without_speech(pipeline, "self-training")


def _tune_and_test(build: BuildDir, model: Path, dev: list[Clip], test: list[Clip]) -> Outcome:
    """Store a model's scales in the build, and return its outcome on the test clips."""
    recognizer = Recognizer.load(build, acoustic=model)
    recognizer = tune(recognizer, _make_set(recognizer, dev))
    write_scales(build, recognizer.scales_key, recognizer.scales)
    [result] = evaluate(recognizer, {"test": _make_set(recognizer, test)}).values()
    return Outcome(result.references, result.hypotheses, result.stats)


def _make_set(recognizer: Recognizer, clips: list[Clip]) -> UtteranceSet:
    """Return clips as a set, by way of the feature cache, so that each is encoded only once."""
    assert recognizer.acoustic
    network = recognizer.acoustic.compute_logits
    assert isinstance(network, Network)
    heard = FeatureCache(network.encoder).compute_posteriors(network.head, clips, Drops())
    utterances = [
        Utterance(clip, clip.text or "", partial(recognizer.column_map.make_emissions, posteriors))
        for clip, posteriors in heard
    ]
    return make_transcribed_set(utterances, recognizer.normalizer)


def _format_gap_closed(*outcomes: Outcome) -> str:
    """Return the second system's gain as a share of the third's, with a paired interval."""
    errors = np.array([list(map(count_errors, each.refs, each.hyps)) for each in outcomes])
    num_clips = errors.shape[1]
    samples = np.random.default_rng(0).integers(num_clips, size=(BOOTSTRAP_SAMPLES, num_clips))

    def compute_share(clips: np.ndarray) -> float:
        before, after, ceiling = errors[:, clips].sum(axis=1)
        return float(100 * (before - after) / (before - ceiling))

    low, high = np.percentile(list(map(compute_share, samples)), [2.5, 97.5])
    return f"{compute_share(np.arange(num_clips)):.0f} ({low:.0f} to {high:.0f})"
