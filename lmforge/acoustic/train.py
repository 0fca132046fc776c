"""Train a head by CTC, and keep the epoch that does best on dev clips."""

import copy
import random
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from rapidfuzz.distance import Levenshtein
from torch.nn import functional

from lmforge.acoustic.head import Head
from lmforge.audio.pitch import PITCH_FEATURES
from lmforge.core.progress import Progress

LEARNING_RATE = 2e-3
WARM_UP = 0.05  # the share of training in which the rate rises; then it falls linearly
WEIGHT_DECAY = 0.05
BATCH_FRAMES = 2000
LEAST_BATCHES = 30  # in an epoch, so that a few minutes of speech get enough steps
ISOLATED_SHARE = 0.25  # of an epoch's running speech, as isolated syllables are unlike it


class Take(NamedTuple):
    """One augmented version of a clip. Its features are loaded when they are needed."""

    frames: int
    features: Callable[[], torch.Tensor]


class Example(NamedTuple):
    """An utterance's takes and CTC labels. An `isolated` one is a row of lone syllables."""

    takes: list[Take]
    labels: list[int]
    isolated: bool = False


class Epoch(NamedTuple):
    """An epoch's metrics on the dev clips, with no language model. The lesser is the better."""

    error_rate: float  # of units, in percent
    loss: float  # CTC loss, in nats for each unit


def fit_head(
    train: Sequence[Example],
    dev: Sequence[Example],
    tokens: int,
    epochs: int,
    pitch: bool,
    progress: Progress,
) -> tuple[Head, list[Epoch]]:
    """Train a CTC head. An epoch uses one random take of each example.

    Args:
        train: The examples to learn from.
        dev: The examples that choose the checkpoint.
        tokens: The number of output columns, including the blank.
        epochs: The number of passes over `train`.
        pitch: Whether the head is given the pitch features.
        progress: Announces each epoch.

    Returns:
        The checkpoint with the lowest dev error rate, and each epoch's dev metrics.
    """
    with torch.random.fork_rng():
        torch.manual_seed(0)
        head = _untrained(train, tokens, pitch)
        chance = random.Random(0)
        optimiser = torch.optim.AdamW(
            head.parameters(), betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True
        )
        best = head
        history: list[Epoch] = []
        for epoch in range(epochs):
            with progress(f"Epoch {epoch + 1} of {epochs}"):
                batches = _batches(_drawn(train, chance), chance)
                for number, batch in enumerate(batches, 1):
                    done = (epoch + number / len(batches)) / epochs
                    rate = min(done / WARM_UP, (1 - done) / (1 - WARM_UP) + 0.01)
                    optimiser.param_groups[0]["lr"] = LEARNING_RATE * rate
                    _step(head.train(), optimiser, batch)
                history.append(_measure(head.eval(), dev))
            if history[-1] == min(history):
                best = copy.deepcopy(head)
    return best, history


def _untrained(train: Sequence[Example], tokens: int, pitch: bool) -> Head:
    """Return a new head that standardises features by a sample of the training frames."""
    some = train[:: 1 + len(train) // 500]
    frames = torch.cat([take.features()[::10] for each in some for take in each.takes])
    deviation, mean = torch.std_mean(frames[:, :-PITCH_FEATURES].float(), dim=0)
    head = Head(len(mean), tokens, pitch)
    head.mean = mean
    head.scale = 1 / (deviation + 1e-4)
    return head


def _drawn(train: Sequence[Example], chance: random.Random) -> Iterator[tuple[Take, list[int]]]:
    """Yield an epoch's takes and labels, with isolated syllables kept to ISOLATED_SHARE."""
    running = sum(each.takes[0].frames for each in train if each.labels and not each.isolated)
    isolated = sum(each.takes[0].frames for each in train if each.isolated)
    share = ISOLATED_SHARE * running / isolated if running and isolated else 1
    for each in train:
        if not each.isolated or chance.random() < share:
            yield chance.choice(each.takes), each.labels


_Batch = list[tuple[Take, list[int]]]


def _batches(drawn: Iterator[tuple[Take, list[int]]], chance: random.Random) -> list[_Batch]:
    """Return batches of takes of about the same length, in random order."""
    ranked = sorted(drawn, key=lambda each: each[0].frames * chance.uniform(0.95, 1.05))
    most = min(BATCH_FRAMES, sum(take.frames for take, _ in ranked) / LEAST_BATCHES)
    batches: list[_Batch] = []
    for take, labels in ranked:
        if not batches or (len(batches[-1]) + 1) * take.frames > most:
            batches.append([])
        batches[-1].append((take, labels))
    return chance.sample(batches, len(batches))


def _loss(posteriors: torch.Tensor, batch: _Batch) -> torch.Tensor:
    return functional.ctc_loss(
        posteriors.transpose(0, 1),
        torch.tensor([label for _, labels in batch for label in labels], dtype=torch.long),
        torch.tensor([take.frames for take, _ in batch]),
        torch.tensor([len(labels) for _, labels in batch]),
        reduction="sum",
        zero_infinity=True,
    )


def _step(head: Head, optimiser: torch.optim.Optimizer, batch: _Batch) -> None:
    loss = _loss(head([take.features() for take, _ in batch]), batch)
    optimiser.zero_grad()
    torch.autograd.backward(loss / (1 + sum(len(labels) for _, labels in batch)))
    torch.nn.utils.clip_grad_norm_(head.parameters(), 1)
    optimiser.step()


@torch.no_grad()
def _measure(head: Head, dev: Sequence[Example]) -> Epoch:
    """Return the error rate of greedy decoding, and the loss, on each example's first take."""
    errors = 0
    loss = 0.0
    for example in dev:
        take = example.takes[0]
        labels = example.labels
        posteriors = head([take.features()])
        heard = posteriors[0, : take.frames].argmax(dim=1).unique_consecutive()
        errors += Levenshtein.distance(heard[heard > 0].tolist(), labels)
        loss += float(_loss(posteriors, [(take, labels)]))
    units = sum(len(each.labels) for each in dev)
    return Epoch(round(100 * errors / units, 2), round(loss / units, 4))
