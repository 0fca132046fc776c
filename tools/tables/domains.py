"""Train the domain splitter: python -m tools.tables.domains DATA [--held-out]

With --held-out, a seventh of the training names is set aside and scored, and nothing is written.
"""

import random
import sys
import zlib
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Int64s, kernel
from lmforge.normalize.domains.features import (
    MAX_WORD_LENGTH,
    PATTERN_SLOTS,
    Knowledge,
    Spans,
    describe,
)
from lmforge.normalize.domains.model import ACRONYM, WORD, Network, Splitter, write_splitter
from lmforge.normalize.script.variants import TABLES
from tools.tables.domains_knowledge import (
    Name,
    gather_knowledge,
    hong_kong_names,
    name_facts,
    pinyin_words,
    with_facts,
    zipf_frequencies,
)
from tools.tables.script import read_column

HIDDEN = (64, 32)
EPOCHS = 12
BATCH_SIZE = 32
LEARNING_RATE = 0.004
PATTERN_LEARNING_RATE = 0.05
PATTERN_DAMPING = 1.0
FOLDS = 20
SYNTHETIC_NAMES = 1200  # of each romanisation
ENGLISH_ZIPF = 2.5  # Pinyin that is this common in English stays whole: baidu, beijing
COMPANIONS = (
    "h k",
    "c n",
    "china",
    "net",
    "news",
    "online",
    "shop",
    "group",
    "hotel",
    "b b s",
    "t v",
)


class Example(NamedTuple):
    """A domain name's spans, and which of them are in its labelled split."""

    spans: Spans
    is_gold: Bools  # [span, WORD or ACRONYM]: whether it agrees with the known split


def synthetic_names(romanized: list[Name]) -> Iterator[Name]:
    """Yield synthetic names in Pinyin and Hong Kong romanisation, which the labelled ones lack."""
    rng = random.Random(0)
    english = zipf_frequencies("en")
    words, shares = zip(*((w, n) for w, n in pinyin_words() if len(w) > 1), strict=True)
    weights = list(accumulate(share**0.5 for share in shares))
    for _ in range(SYNTHETIC_NAMES):
        pinyin = [
            part
            for word in rng.choices(words, cum_weights=weights, k=rng.choice((1, 1, 2, 2, 3)))
            for part in (["".join(word)] if english.get("".join(word), 0) >= ENGLISH_ZIPF else word)
        ]
        for name in (pinyin, rng.choice(romanized)):
            companion = rng.choice(COMPANIONS).split() if rng.random() < 0.3 else []
            yield [*name, *companion] if rng.random() < 0.7 else [*companion, *name]


def make_example(name: Name, known: Knowledge) -> Example:
    """Return the training example for a split name."""
    spans = describe(["".join(name)], known, {})
    is_cut = np.zeros(spans.ends[-1] + 1, dtype=np.int64)
    is_cut[list(accumulate(map(len, name), initial=0))] = 1
    cuts = np.cumsum(is_cut)
    inside = cuts[spans.ends] - cuts[spans.starts]
    is_gold = np.zeros((len(inside), 2), dtype=np.bool_)
    is_gold[:, WORD] = inside == 1
    is_gold[:, ACRONYM] = inside == spans.ends - spans.starts
    return Example(spans, is_gold & (is_cut[spans.starts] & is_cut[spans.ends] == 1)[:, None])


def make_examples(names: list[Name], extra: list[Name], known: Knowledge) -> Iterator[Example]:
    """Yield the examples of labelled and synthetic names.

    Each name's features leave out its own fold's words, so that it looks as a new name would.
    """
    for fold in range(FOLDS):
        others = [name for name in names if zlib.adler32("".join(name).encode()) % FOLDS != fold]
        own = [name for name in names if zlib.adler32("".join(name).encode()) % FOLDS == fold]
        fold_known = with_facts(known, name_facts(others))
        for name in own + extra[fold::FOLDS]:
            if max(map(len, name)) <= MAX_WORD_LENGTH:
                yield make_example(name, fold_known)


@kernel
def span_posteriors(starts: Int64s, ends: Int64s, scores: Float32s) -> Float32s:
    """Return the posteriors [span, kind] by the forward-backward algorithm. Starts ascend."""
    forward = np.full(ends[-1] + 1, -np.inf)
    backward = forward.copy()
    forward[0] = backward[-1] = 0
    either = np.logaddexp(scores[:, 0], scores[:, 1])
    for span in range(len(starts)):
        forward[ends[span]] = np.logaddexp(
            forward[ends[span]], forward[starts[span]] + either[span]
        )
    for span in range(len(starts) - 1, -1, -1):
        onward = backward[ends[span]] + either[span]
        backward[starts[span]] = np.logaddexp(backward[starts[span]], onward)
    around = forward[starts] + backward[ends] - forward[-1]
    shares: Float32s = np.exp(scores + around.reshape(-1, 1)).astype(np.float32)
    return shares


def concatenate_examples(batch: list[Example]) -> Example:
    """Return the names end to end, as one lattice."""
    offsets = list(accumulate((e.spans.ends[-1] for e in batch), initial=0))
    moved = [
        e.spans._replace(starts=e.spans.starts + offset, ends=e.spans.ends + offset)
        for e, offset in zip(batch, offsets, strict=False)
    ]
    spans = Spans(*(np.concatenate(column) for column in zip(*moved, strict=True)))
    return Example(spans, np.concatenate([e.is_gold for e in batch]))


def gradients(network: Network, batch: Example) -> tuple[list[Float32s], Int64s, Float32s]:
    """Return the gradients of a batch's log loss.

    Returns:
        The gradient of each layer, the pattern slots that the batch uses, and their gradients.
    """
    spans = batch.spans
    values = network.activations(spans.features)
    scores = network.scores(spans, values[-1])
    gold_scores = np.where(batch.is_gold, scores, np.float32(-np.inf))
    error = span_posteriors(spans.starts, spans.ends, scores)
    error -= span_posteriors(spans.starts, spans.ends, gold_scores)
    active = np.abs(error).max(axis=1) > 1e-4
    error = error[active]
    patterns = spans.patterns[active]

    slots, places = np.unique(patterns.ravel(), return_inverse=True)
    by_slot = np.zeros((len(slots), 2), dtype=np.float32)
    np.add.at(by_slot, places, np.repeat(error, patterns.shape[1], axis=0))
    by_layer: list[Float32s] = []
    for layer, inputs in zip(network.layers[::-1], values[-2::-1], strict=True):
        by_layer.insert(0, np.vstack([inputs[active].T @ error, error.sum(axis=0)]))
        error = error @ layer[:-1].T * (inputs[active] > 0)
    return by_layer, slots, by_slot


def train(examples: list[Example]) -> Network:
    """Return a network trained on the examples.

    The layers use Adam and the sparse patterns AdaGrad, with a learning rate that falls to zero.
    """
    rng = np.random.default_rng(0)
    sizes = (examples[0].spans.features.shape[1], *HIDDEN, 2)
    layers = [
        (rng.standard_normal((inputs + 1, outputs)) / inputs**0.5).astype(np.float32)
        for inputs, outputs in pairwise(sizes)
    ]
    network = Network(layers, np.zeros((PATTERN_SLOTS, 2), dtype=np.float32))
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    slot_squares = np.full_like(network.pattern_weights, PATTERN_DAMPING)
    order = np.concatenate([rng.permutation(len(examples)) for _ in range(EPOCHS)])
    for step, offset in enumerate(range(0, len(order), BATCH_SIZE), 1):
        batch = concatenate_examples(
            [examples[number] for number in order[offset : offset + BATCH_SIZE]]
        )
        by_layer, slots, by_slot = gradients(network, batch)
        remaining = 1 - offset / len(order)
        for layer, gradient, mean, square in zip(layers, by_layer, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += max(0.005, 1 / step) * (gradient**2 - square)
            layer -= LEARNING_RATE * remaining * (mean / (np.sqrt(square) + 1e-6) + 0.02 * layer)
        slot_squares[slots] += by_slot**2
        network.pattern_weights[slots] -= (
            PATTERN_LEARNING_RATE * remaining * by_slot / np.sqrt(slot_squares[slots])
        )
    return network


def is_held_out(name: Name) -> bool:
    """Return whether a name is in the seventh that --held-out scores."""
    return zlib.crc32("".join(name).encode()) % 7 == 0


def main(data: Path, holding_out: bool) -> None:
    """Write the splitter or, if `holding_out`, print its accuracy on held-out names."""
    labeled = [split.lower().split() for split in read_column(data / "gold/domains_train.tsv", 1)]
    names = [name for name in labeled if not (holding_out and is_held_out(name))]
    romanized = hong_kong_names(read_column(data / "text/yue_wikipedia.txt.gz"))
    known = gather_knowledge(data, names, romanized)
    network = train(list(make_examples(names, list(synthetic_names(romanized)), known)))
    splitter = Splitter(with_facts(known, name_facts(names)), network)
    if holding_out:
        held_out = filter(is_held_out, labeled)
        hits = [splitter.split(["".join(name)], {}) == [name] for name in held_out]
        print(f"{100 * sum(hits) / len(hits):.1f}% of {len(hits)} held-out names split exactly")
    else:
        with Path(str(TABLES / "domains.npz.zst")).open("wb") as file:
            write_splitter(splitter, file)


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--held-out" in sys.argv)
