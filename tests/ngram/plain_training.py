"""Every smoothing again, slowly, with dictionaries. A corpus is a list of (line, count)."""

import math
import random
from collections import Counter, defaultdict

from lmforge.core.batch import COUNT_SCALE, Batch
from lmforge.ngram.estimation.discounts import (
    ADJUSTED_COUNTS,
    DISCOUNT,
    DISCOUNTED_COUNT,
    KNOTS,
    REPEATS,
    DiscountClass,
)
from lmforge.ngram.text.encode import encode

COUNTS = {
    "once": [1],
    "repeated": [1, 1, 1, 1, 2, 3, 7, 400],
    "fractional": [0.05, 0.3, 0.7, 1, 1, 1, 1, 2.5],
}


def random_corpus(seed, counts="once", lines=150, words=25):
    """Distinct lines over words of very unequal frequency."""
    rng = random.Random(seed)
    weights = [1 / (rank + 1) ** 1.3 for rank in range(words)]
    drawn = (rng.choices(range(words), weights, k=rng.randint(1, 8)) for _ in range(lines))
    texts = dict.fromkeys(" ".join(f"w{word}" for word in line) for line in drawn)
    return [(text, rng.choice(COUNTS[counts])) for text in texts]


def encoded(corpus, vocabulary=None):
    batch = Batch.of([line for line, _ in corpus], [round(n * COUNT_SCALE) for _, n in corpus])
    return encode([batch], vocabulary)


def plain_counts(corpus, order):
    counts = Counter()
    for line, count in corpus:
        tokens = ("<s>", *line.split(), "</s>")
        for end in range(2, len(tokens) + 1):
            for start in range(max(end - order, 0), end):
                counts[tokens[start:end]] += round(count * COUNT_SCALE)
    return {ngram: count / COUNT_SCALE for ngram, count in counts.items()}


def is_full(ngram, order):
    return len(ngram) == order or ngram[0] == "<s>"


def adjusted(counts, order):
    """Kneser-Ney's counts: below the top order, how many words come before."""
    types = defaultdict(float, {g: c for g, c in counts.items() if is_full(g, order)})
    for ngram in sorted(counts, key=len, reverse=True):
        if len(ngram) > 1:
            types[ngram[1:]] += min(types[ngram], 1)
    return dict(types)


def expected(function, count):
    """Of a function of whole numbers, when the count is rounded up or down at random."""
    whole = math.floor(count)
    return (whole + 1 - count) * function(whole) + (count - whole) * function(whole + 1)


def count_of_counts(counts, length, k):
    same_order = (count for ngram, count in counts.items() if len(ngram) == length)
    return round(sum(max(1 - abs(count - k), 0) for count in same_order), 6)


def fallback(r):
    return min(r, 3) / 2


def kneser_ney_discount(n):
    if not all(n[1:4]):
        return fallback
    y = n[1] / (n[1] + 2 * n[2])
    d = [0, 1 - 2 * y * n[2] / n[1], 2 - 3 * y * n[3] / n[2], 3 - 4 * y * n[4] / n[3]]
    return (lambda r: d[min(r, 3)]) if min(d[1:]) > 0 else fallback


def katz_discount(n):
    for k in (5, 4, 3, 2):
        if all(n[1 : k + 2]) and (common := (k + 1) * n[k + 1] / n[1]) < 1:
            turing = {r: (r + 1) * n[r + 1] / n[r] for r in range(1, k + 1)}
            d = {r: (turing[r] / r - common) / (1 - common) for r in turing}
            if all(0 < ratio <= 1 for ratio in d.values()):
                return lambda r, d=d: r * (1 - d.get(r, 1))
    return fallback


def textbook_shares(corpus, order, smoothing):
    """What each n-gram keeps and frees."""
    counts = plain_counts(corpus, order)
    counts = counts if smoothing == "katz" else adjusted(counts, order)
    method = katz_discount if smoothing == "katz" else kneser_ney_discount
    discounts = {
        length: method([count_of_counts(counts, length, k) for k in range(7)])
        for length in range(1, order + 1)
    }
    freed = {ngram: expected(discounts[len(ngram)], count) for ngram, count in counts.items()}
    return {ngram: (counts[ngram] - freed[ngram], freed[ngram]) for ngram in counts}


def kind_of(ngram):
    return DiscountClass(len(ngram), ngram[0] == "<s>")


def tuned_shares(corpus, order, unit, discounts):
    def curve(slopes, x):
        ends = [*KNOTS[1:], math.inf]
        return sum(s * max(min(x, b) - a, 0) for s, a, b in zip(slopes, KNOTS, ends, strict=True))

    counts = plain_counts(corpus, order)
    types = adjusted(plain_counts([(t, min(n / unit, 1)) for t, n in corpus], order), order)
    repeats = Counter({g: counts[g] / unit - types[g] for g in counts if is_full(g, order)})
    for ngram in counts:
        repeats[ngram[1:]] += min(max(types[ngram] - 1, 0), 3)
    return {
        ngram: tuple(
            curve(slopes[ADJUSTED_COUNTS], types[ngram]) + curve(slopes[REPEATS], repeats[ngram])
            for slopes in discounts[kind_of(ngram)].slopes[[DISCOUNTED_COUNT, DISCOUNT]]
        )
        for ngram in counts
    }


def plain_model(shares, words, backs_off=False, cut=(), concentration=lambda ngram: 0):
    """{n-gram: (probability, back-off weight)}. The n-grams in `cut` free all that they have."""
    predicted = [word for word in words if word != "<s>"]
    followers = defaultdict(list)
    for ngram in shares:
        followers[ngram[:-1]].append(ngram)
    probabilities, backoffs = {("<s>",): 1e-99}, {}
    for history in sorted(followers, key=len):
        listed = [ngram for ngram in followers[history] if ngram not in cut]
        lower = {g: probabilities[g[1:]] if history else 1 / len(predicted) for g in listed}
        total = sum(sum(shares[g]) for g in followers[history]) + concentration(
            followers[history][0]
        )
        kept = sum(shares[ngram][0] for ngram in listed)
        total += total - kept < 1e-9
        left, unseen = 1 - kept / total, 1 - sum(lower.values())
        exclusive = backs_off and unseen >= 1e-3
        backoffs[history] = left / unseen if exclusive else left
        for ngram in listed:
            probabilities[ngram] = shares[ngram][0] / total + (not exclusive) * left * lower[ngram]
        if not history:
            for word in predicted:
                probabilities.setdefault((word,), backoffs[()] / len(predicted))
    return {ngram: (p, backoffs.get(ngram, 1.0)) for ngram, p in probabilities.items()}
