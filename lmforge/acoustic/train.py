"""Train a head by CTC, and keep the epoch that does best on dev clips."""

import copy
import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from rapidfuzz.distance import Levenshtein
from torch.nn import functional

from lmforge.acoustic.head import Head
from lmforge.acoustic.hub import choose_device
from lmforge.audio.pitch import PITCH_FEATURES
from lmforge.audio.segment import HOP, SAMPLE_RATE
from lmforge.core.progress import Progress, track

LEARNING_RATE = 2e-3
WARM_UP = 0.05  # the share of training in which the rate rises; then it falls linearly
WEIGHT_DECAY = 0.05
BATCH_FRAMES = 2000
MIN_BATCHES = 30  # in an epoch, so that a few minutes of speech get enough steps
ISOLATED_SHARE = 0.25  # of an epoch's running speech, as isolated syllables are unlike it
FULL_RATE_HOURS = 4  # the speech that it takes to adapt a head at the full learning rate

_FRAMES_PER_HOUR = 3600 * SAMPLE_RATE / HOP


class FeatureVariant(NamedTuple):
    """One augmented version of a clip. Its features are loaded when they are needed."""

    frames: int
    features: Callable[[], torch.Tensor]


class TrainingExample(NamedTuple):
    """An utterance's variants and CTC labels. An `isolated` one is a row of lone syllables."""

    variants: list[FeatureVariant]
    labels: list[int]
    isolated: bool = False


class _Draw(NamedTuple):
    """The variant of an example that one epoch uses, and its labels."""

    variant: FeatureVariant
    labels: list[int]


_Batch = list[_Draw]


class _Schedule(NamedTuple):
    epochs: int
    peak_rate: float
    max_frames: float  # in a batch


class EpochMetrics(NamedTuple):
    """An epoch's metrics on the dev clips, with no language model. The lesser is the better."""

    error_rate: float  # of units, in percent
    loss: float  # CTC loss, in nats for each unit


def fit_head(
    train: Sequence[TrainingExample],
    dev: Sequence[TrainingExample],
    tokens: int,
    epochs: int,
    pitch: bool,
    progress: Progress,
) -> tuple[Head, list[EpochMetrics]]:
    """Train a new CTC head. An epoch uses one random variant of each example.

    Args:
        train: The examples to learn from.
        dev: The examples that choose the checkpoint.
        tokens: The number of output columns, including the blank.
        epochs: The number of passes over `train`.
        pitch: Whether the head is given the pitch features.
        progress: Announces each epoch.

    Returns:
        The checkpoint with the lowest dev error rate, and the dev metrics before the first epoch
        and after each.
    """
    max_frames = min(BATCH_FRAMES, count_hours(train) * _FRAMES_PER_HOUR / MIN_BATCHES)
    with _seeded():
        head = _make_head(train, tokens, pitch)
        return _run_epochs(head, train, dev, _Schedule(epochs, LEARNING_RATE, max_frames), progress)


def adapt_head(
    head: Head,
    train: Sequence[TrainingExample],
    dev: Sequence[TrainingExample],
    epochs: int,
    progress: Progress,
) -> tuple[Head, list[EpochMetrics]]:
    """Train a copy of a head further, and return what `fit_head` does.

    The less speech there is, the lower the learning rate, so that a few clips cannot undo what the
    head has learned from many.
    """
    rate = LEARNING_RATE * math.sqrt(min(count_hours(train) / FULL_RATE_HOURS, 1))
    schedule = _Schedule(epochs, rate, BATCH_FRAMES)
    with _seeded():
        return _run_epochs(copy.deepcopy(head), train, dev, schedule, progress)


def count_hours(examples: Sequence[TrainingExample]) -> float:
    """Return the length of the examples' first variants."""
    return sum(example.variants[0].frames for example in examples) / _FRAMES_PER_HOUR


@contextmanager
def _seeded() -> Iterator[None]:
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def _run_epochs(
    head: Head,
    train: Sequence[TrainingExample],
    dev: Sequence[TrainingExample],
    schedule: _Schedule,
    progress: Progress,
) -> tuple[Head, list[EpochMetrics]]:
    rng = random.Random(0)
    optimizer = torch.optim.AdamW(
        head.parameters(), betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True
    )
    history = [_evaluate(head.eval(), dev)]
    best = copy.deepcopy(head)
    for epoch in range(schedule.epochs):
        with progress(f"Epoch {epoch + 1} of {schedule.epochs}"):
            batches = _make_batches(_draw_variants(train, rng), schedule.max_frames, rng)
            for number, batch in enumerate(track(batches), 1):
                done = (epoch + number / len(batches)) / schedule.epochs
                share = min(done / WARM_UP, (1 - done) / (1 - WARM_UP) + 0.01)
                optimizer.param_groups[0]["lr"] = schedule.peak_rate * share
                _step(head.train(), optimizer, batch)
            history.append(_evaluate(head.eval(), dev))
        if history[-1] == min(history):
            best = copy.deepcopy(head)
    return best, history


def _make_head(train: Sequence[TrainingExample], tokens: int, pitch: bool) -> Head:
    """Return a new head that standardises features by a sample of the training frames."""
    sample = train[:: 1 + len(train) // 500]
    frames = torch.cat([variant.features()[::10] for each in sample for variant in each.variants])
    deviation, mean = torch.std_mean(frames[:, :-PITCH_FEATURES].float(), dim=0)
    head = Head(len(mean), tokens, pitch)
    head.mean = mean
    head.scale = 1 / (deviation + 1e-4)
    return head.to(choose_device())


def _draw_variants(train: Sequence[TrainingExample], rng: random.Random) -> Iterator[_Draw]:
    """Yield an epoch's variants and labels, with isolated syllables kept to ISOLATED_SHARE."""
    running = sum(each.variants[0].frames for each in train if each.labels and not each.isolated)
    isolated = sum(each.variants[0].frames for each in train if each.isolated)
    share = ISOLATED_SHARE * running / isolated if running and isolated else 1
    for each in train:
        if not each.isolated or rng.random() < share:
            yield _Draw(rng.choice(each.variants), each.labels)


def _make_batches(drawn: Iterator[_Draw], max_frames: float, rng: random.Random) -> list[_Batch]:
    """Return batches of variants of about the same length, in random order."""
    ranked = sorted(drawn, key=lambda each: each.variant.frames * rng.uniform(0.95, 1.05))
    batches: list[_Batch] = []
    for variant, labels in ranked:
        if not batches or (len(batches[-1]) + 1) * variant.frames > max_frames:
            batches.append([])
        batches[-1].append(_Draw(variant, labels))
    return rng.sample(batches, len(batches))


def _compute_loss(posteriors: torch.Tensor, batch: _Batch) -> torch.Tensor:
    targets = [label for _, labels in batch for label in labels]
    return functional.ctc_loss(
        posteriors.transpose(0, 1),
        torch.tensor(targets, dtype=torch.long, device=posteriors.device),
        torch.tensor([variant.frames for variant, _ in batch]),
        torch.tensor([len(labels) for _, labels in batch]),
        reduction="sum",
        zero_infinity=True,
    )


def _step(head: Head, optimizer: torch.optim.Optimizer, batch: _Batch) -> None:
    loss = _compute_loss(head([variant.features() for variant, _ in batch]), batch)
    optimizer.zero_grad()
    torch.autograd.backward(loss / (1 + sum(len(labels) for _, labels in batch)))
    torch.nn.utils.clip_grad_norm_(head.parameters(), 1)
    optimizer.step()


@torch.no_grad()
def _evaluate(head: Head, dev: Sequence[TrainingExample]) -> EpochMetrics:
    """Return the error rate of greedy decoding, and the loss, on each example's first variant."""
    errors = 0
    loss = 0.0
    for example in dev:
        variant = example.variants[0]
        labels = example.labels
        posteriors = head([variant.features()])
        best_labels = posteriors[0, : variant.frames].argmax(dim=1).unique_consecutive()
        errors += Levenshtein.distance(best_labels[best_labels > 0].tolist(), labels)
        loss += float(_compute_loss(posteriors, [_Draw(variant, labels)]))
    units = sum(len(each.labels) for each in dev)
    return EpochMetrics(round(100 * errors / units, 2), round(loss / units, 4))
