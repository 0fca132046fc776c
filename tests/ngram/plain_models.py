"""Back-off models as dictionaries, with slow and obvious versions of what the arrays do.

A plain model maps each n-gram, a tuple of words, to (probability, back-off weight).
"""

import io
import math
import random
from collections import Counter

import numpy as np

from lmforge.core.batch import Batch
from lmforge.ngram.arpa.reader import read_arpa
from lmforge.ngram.estimation.estimate import estimate
from lmforge.ngram.text.encode import encode


def random_lines(seed, words="abcdef", count=60):
    """Sentences in which each word favours a few successors."""
    rng = random.Random(seed)
    taste = {word: [rng.random() ** 4 for _ in words] for word in ["", *words]}
    lines = []
    for _ in range(count):
        line = [""]
        for _ in range(rng.randint(1, 7)):
            line += rng.choices(words, taste[line[-1]])
        lines.append(" ".join(line[1:]))
    return lines


def sentences(lines, vocabulary=None):
    return encode([Batch.of(lines)], vocabulary)


def trained(lines, order, vocabulary=None):
    """A model and its masses."""
    return estimate(sentences(lines, vocabulary), order)


def random_plain(seed, order, words="abcdef"):
    """A sound model whose probabilities are arbitrary, as no smoothing would make them."""
    rng = random.Random(seed)
    ngrams = {("<unk>",), *((word,) for word in words)}
    for line in random_lines(seed, words, 12):
        tokens = ("<s>", *line.split(), "</s>")
        ngrams |= {tokens[i : i + n] for i in range(len(tokens)) for n in range(1, order + 1)}
    weights = {ngram: rng.uniform(0.1, 1) for ngram in sorted(ngrams - {("<s>",)})}
    totals = Counter()
    for ngram, weight in weights.items():
        totals[ngram[:-1]] += weight
    listed = {g: w / (totals[g[:-1]] + 0.4 * (len(g) > 1)) for g, w in weights.items()}
    return with_backoffs(listed | {("<s>",): 1e-99})


def with_backoffs(listed):
    model = {ngram: (p, 1.0) for ngram, p in listed.items()}
    for history in sorted({ngram[:-1] for ngram in listed if ngram[:-1]}, key=len):
        followers = [ngram[-1] for ngram in listed if ngram[:-1] == history]
        left = 1 - sum(listed[(*history, word)] for word in followers)
        room = 1 - sum(probability(model, history[1:], word) for word in followers)
        model[history] = (listed[history], left / room)
    return model


def probability(model, history, word):
    if (*history, word) in model:
        return model[(*history, word)][0]
    if not history:
        return 0.0
    return model.get(history, (0, 1))[1] * probability(model, history[1:], word)


def token_logprobs(model, line):
    words = [word if (word,) in model else "<unk>" for word in line.split()]
    tokens = ("<s>", *words, "</s>")
    return [math.log10(probability(model, tokens[:i], tokens[i])) for i in range(1, len(tokens))]


def predicted_words(model):
    return [ngram[0] for ngram in model if len(ngram) == 1 and ngram != ("<s>",)]


def divergence(model, other, history):
    pairs = [[probability(m, history, w) for m in (model, other)] for w in predicted_words(model)]
    return sum(p * math.log(p / q) for p, q in pairs)


def arpa_text(model, seed=0):
    """The model as a tidy ARPA file, with each order's rows shuffled."""
    order = max(map(len, model))
    by_order = [[ngram for ngram in sorted(model) if len(ngram) == n + 1] for n in range(order)]
    text = "\\data\\\n" + "".join(f"ngram {n}={len(rows)}\n" for n, rows in enumerate(by_order, 1))
    for n, rows in enumerate(by_order, 1):
        random.Random(seed).shuffle(rows)
        text += f"\n\\{n}-grams:\n"
        for ngram in rows:
            p, backoff = model[ngram]
            text += f"{math.log10(p):.8f}\t{' '.join(ngram)}"
            text += f"\t{math.log10(backoff):.8f}\n" if backoff != 1 else "\n"
    return text + "\n\\end\\\n"


def parsed(text):
    return read_arpa(io.BytesIO(text.encode() if isinstance(text, str) else text), "m.arpa")


def as_arrays(model):
    return parsed(arpa_text(model))


def ngrams(model, order):
    return [tuple(model.ngram_text(ids).split(" ")) for ids in model.ngrams(order)]


def as_plain(model):
    return {
        ngram: (10 ** float(logprob), 10 ** float(backoff))
        for order, level in enumerate(model.levels, 1)
        for ngram, logprob, backoff in zip(
            ngrams(model, order), level.logprobs, level.backoffs, strict=True
        )
    }


def by_ngram(model, columns):
    """Arrays that follow the model's levels, as one dictionary."""
    return {
        ngram: value
        for order, column in enumerate(columns, 1)
        for ngram, value in zip(ngrams(model, order), column, strict=True)
    }


def assert_same(first, second, tolerance=1e-5):
    """Of two plain models."""
    assert first.keys() == second.keys()
    np.testing.assert_allclose(
        [first[g] for g in first], [second[g] for g in first], tolerance, 1e-30
    )


def assert_valid(model):
    """Of a plain model: it is closed, knows <unk>, and sums to one after every history."""
    assert model[("<unk>",)][0] > 1e-20
    words = predicted_words(model)
    for ngram in model:
        assert len(ngram) == 1 or (ngram[1:] in model and ngram[:-1] in model)
    for history in {ngram[:-1] for ngram in model} | {g for g in model if model[g][1] != 1}:
        assert math.isclose(sum(probability(model, history, w) for w in words), 1, abs_tol=1e-4)
