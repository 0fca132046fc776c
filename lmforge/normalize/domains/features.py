"""The domain splitter's features, for each span of a run of letters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmforge.core.arrays import Bytes, Float32s, Int64s

MAX_WORD_LENGTH = 18
FACTS = (
    "english",  # word frequencies, on the Zipf scale
    "foreign",
    "in_dictionary",
    "spelled_in_dictionary",
    "in_queries",  # this and the next five are logarithms of counts
    "in_wikipedia",
    "capitals_in_wikipedia",
    "word_in_names",
    "acronym_in_names",
    "phrase_in_names",
    "pinyin",
    "hong_kong",
)
FACT_UNIT = 0.1
LETTERS = 27  # a to z, after 0 for the edge of a word
PATTERN_SLOTS = 262_139  # a prime
_ENGLISH, _PINYIN, _HONG_KONG = map(FACTS.index, ("english", "pinyin", "hong_kong"))


@dataclass(frozen=True)
class Knowledge:
    """The statistics of words, word pairs and spelling that spans' features are taken from."""

    words: NDArray[np.bytes_]  # sorted; the first is empty, and stands for every unknown word
    facts: Bytes  # [word, fact]
    pairs: Int64s  # sorted: first word * len(words) + second word
    affinities: Bytes  # [pair]: how much likelier than chance the pair is
    letter_costs: Bytes  # [27, 27, 27, 27]: the cost of a letter after three others, within words


class Spans(NamedTuple):
    """The candidate words in a run of letters, with their features."""

    starts: Int64s  # [span], ascending
    ends: Int64s
    features: Float32s  # [span, feature]
    patterns: Int64s  # [span, pattern]: hashes of the letters at and around its edges


def describe(letters: str, known: Knowledge, frequencies: Mapping[str, float]) -> Spans:
    """Return every span of up to `MAX_WORD_LENGTH` letters, with its features.

    Args:
        letters: Only a to z.
        known: The word statistics.
        frequencies: Zipf frequencies of the user's own words, which raise their English ones.
    """
    size = len(letters)
    starts, ends = _span_edges(size)
    lengths = ends - starts
    texts = [letters[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    rows = _find_rows(known.words, np.array(texts, dtype=known.words.dtype))
    facts = known.facts[rows] * FACT_UNIT
    rows[~facts.any(axis=1)] = 0  # training hides some words by clearing their facts
    if frequencies:
        raised = [frequencies.get(text, 0.0) for text in texts]
        facts[:, _ENGLISH] = np.maximum(facts[:, _ENGLISH], raised)
    english = facts[:, _ENGLISH]

    codes = np.zeros(size + 6, dtype=np.int64)  # three edges, the letters, three edges
    codes[3:-3] = np.frombuffer(letters.encode(), dtype=np.uint8) - (ord("a") - 1)
    first, last = _edge_letters(codes, starts, ends)
    cost = _spelling_costs(known.letter_costs, codes, starts, ends, first, last)
    vowels_before = np.array([0, *accumulate(letter in "aeiouy" for letter in letters)], np.int64)
    vowels = vowels_before[ends] - vowels_before[starts]

    # An unknown word is likelier as a known one with an ending, or between two common ones.
    by_length = np.zeros((size + 1, MAX_WORD_LENGTH + 1))
    by_length[starts, lengths] = np.where(lengths > 2, english, 0)
    ending_at = np.zeros(size + 1)
    np.maximum.at(ending_at, ends, by_length[starts, lengths])
    stem = by_length[starts, lengths - 1]
    ends_in_s = last % LETTERS == ord("s") - ord("a") + 1

    features = [
        *(english > 0, cost / 10, cost / (lengths + 1) - 2),
        *(vowels / lengths, vowels == 0),
        *(stem / 3, np.where(ends_in_s, stem, 0) / 3),
        by_length[starts, np.maximum(lengths - 2, 0)] / 3,
        by_length[starts + 1, lengths - 1] / 3,
        *(ending_at[starts] / 3, by_length.max(axis=1)[ends] / 3),
        *_affinities(known, starts, ends, rows),
        *_syllable_runs(starts, ends, facts[:, _PINYIN] > 0, size),
        *_syllable_runs(starts, ends, facts[:, _HONG_KONG] > 0, size),
    ]
    patterns = _hash_patterns(codes, starts, ends, first, last, rows)
    blocks = (_shape_features(size), np.array(features, dtype=np.float32), facts.T / 3)
    return Spans(starts, ends, np.concatenate(blocks, dtype=np.float32).T, patterns)


@cache
def _span_edges(size: int) -> tuple[Int64s, Int64s]:
    """Return the starts and ends of all spans in a run of this many letters, by start."""
    starts, lengths = np.divmod(np.arange(size * MAX_WORD_LENGTH), MAX_WORD_LENGTH)
    inside = starts + lengths < size
    return starts[inside], (starts + lengths + 1)[inside]


@cache
def _shape_features(size: int) -> Float32s:
    """Return the features [feature, span] of each span's length and position."""
    starts, ends = _span_edges(size)
    lengths = ends - starts
    whole = np.full(len(starts), np.log(min(size, 40)) - 2)
    short = (lengths == 1, lengths == 2, lengths == 3)
    shapes = [lengths / 4, np.log(lengths), *short, starts == 0, ends == size, whole]
    return np.array(shapes, dtype=np.float32)


def _find_rows(table: NDArray[np.generic], keys: NDArray[np.generic]) -> Int64s:
    """Return the row of each key in a sorted table, or 0 if it is absent."""
    rows = table[:-1].searchsorted(keys)
    return np.where(table[rows] == keys, rows, 0)


def _edge_letters(codes: Int64s, starts: Int64s, ends: Int64s) -> tuple[Int64s, Int64s]:
    """Return each span's first and last three letters, in base 27 and padded with edges."""
    triples = (codes[:-2] * LETTERS + codes[1:-1]) * LETTERS + codes[2:]
    padding = LETTERS ** np.maximum(3 - (ends - starts), 0)
    return triples[starts + 3] // padding * padding, triples[ends] % (LETTERS**3 // padding)


def _spelling_costs(
    table: Bytes, codes: Int64s, starts: Int64s, ends: Int64s, first: Int64s, last: Int64s
) -> Float32s:
    """Return each span's cost as a word under the letter 4-gram model, in nats."""
    costs = table.ravel()
    lengths = ends - starts
    inner = table[codes[:-3], codes[1:-2], codes[2:-1], codes[3:]].cumsum(dtype=np.int64)
    total = (inner[ends - 1] - inner[starts + 2]) * (lengths > 3) + costs[last * LETTERS]
    for place in range(3):
        total += costs[first // LETTERS ** (2 - place)] * (lengths > place)
    return np.asarray(total * FACT_UNIT, dtype=np.float32)


def _affinities(known: Knowledge, starts: Int64s, ends: Int64s, rows: Int64s) -> Float32s:
    """Return [2, span]: each word's best affinity with a word just after it, and just before."""
    words = rows.nonzero()[0]
    left, right = (words[side] for side in (ends[words, None] == starts[words]).nonzero())
    found = known.affinities[_find_rows(known.pairs, rows[left] * len(known.words) + rows[right])]
    best = np.zeros((2, len(rows)), dtype=np.float32)
    for pair in found.nonzero()[0].tolist():
        for place in ((0, left[pair]), (1, right[pair])):
            best[place] = max(best[place], found[pair] * FACT_UNIT / 3)
    return best


def _syllable_runs(
    starts: Int64s, ends: Int64s, is_syllable: NDArray[np.bool_], size: int
) -> Float32s:
    """Return [2, span]: for a syllable, the longest run of syllables through it.

    The rows are the run's length in letters, scaled, and its share of the name.
    """
    spans = is_syllable.nonzero()[0].tolist()
    syllables = [(starts.item(span), ends.item(span)) for span in spans]
    before = [0] * (size + 1)
    after = [0] * (size + 1)
    for start, end in syllables:
        before[end] = max(before[end], before[start] + end - start)
    for start, end in reversed(syllables):
        after[start] = max(after[start], after[end] + end - start)
    features = np.zeros((2, len(starts)), dtype=np.float32)
    for span, (start, end) in zip(spans, syllables, strict=True):
        run = before[start] + end - start + after[end]
        features[0, span] = min(run, 16) / 6
        features[1, span] = run / size
    return features


def _hash_patterns(
    codes: Int64s, starts: Int64s, ends: Int64s, first: Int64s, last: Int64s, rows: Int64s
) -> Int64s:
    """Return [span, pattern]: hashes of the word, and of the letters at and around its edges."""
    pairs = codes[:-1] * LETTERS + codes[1:]
    across = pairs[ends + 1] * LETTERS**2 + pairs[ends + 3]
    unknown = rows == 0
    length = np.minimum(ends - starts, 4)
    patterns = np.array(
        [
            rows,
            first * 2 + unknown,
            last * 2 + unknown,
            first // LETTERS * 2 + unknown,
            last % LETTERS**2 * 2 + unknown,
            first // LETTERS**2 * 4 + length,
            last % LETTERS * 4 + length,
            across,
            across // LETTERS,
            across % LETTERS**3,
            pairs[ends + 2],
        ]
    ).T
    return np.asarray((patterns * 7919 + np.arange(patterns.shape[1]) * 104_729) % PATTERN_SLOTS)
