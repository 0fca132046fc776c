"""The domain splitter's features, for each span of each run of letters in a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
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
GAP = "```"  # three edges, which part the runs of a batch: ` comes just before a
PATTERN_SLOTS = 262_139  # a prime
_ENGLISH, _PINYIN, _HONG_KONG = map(FACTS.index, ("english", "pinyin", "hong_kong"))
_IS_VOWEL = np.array([letter in "aeiouy" for letter in GAP[0] + ascii_lowercase])
_PREFIX_MASKS = np.tri(MAX_WORD_LENGTH + 1, MAX_WORD_LENGTH, -1, np.uint8)  # [length, letter]


@dataclass(frozen=True)
class Knowledge:
    """The statistics of words, word pairs and spelling that spans' features are taken from."""

    words: NDArray[np.bytes_]  # sorted; the first is empty, and stands for every unknown word
    facts: Bytes  # [word, fact]
    pairs: Int64s  # sorted: first word * len(words) + second word
    affinities: Bytes  # [pair]: how much likelier than chance the pair is
    letter_costs: Bytes  # [27, 27, 27, 27]: the cost of a letter after three others, within words


class Spans(NamedTuple):
    """The candidate words in runs of letters, with their features."""

    starts: Int64s  # [span], ascending: indices in the runs, joined by GAP
    ends: Int64s
    features: Float32s  # [span, feature]
    patterns: Int64s  # [span, pattern]: hashes of the letters at and around its edges


def describe(runs: Sequence[str], known: Knowledge, frequencies: Mapping[str, float]) -> Spans:
    """Return every span of up to `MAX_WORD_LENGTH` letters, with its features.

    Args:
        runs: Each has only a to z.
        known: The word statistics.
        frequencies: Zipf frequencies of the user's own words, which raise their English ones.
    """
    joined = GAP.join(runs)
    size = len(joined)
    run_sizes = np.array([len(run) for run in runs])
    run_ends = (run_sizes + len(GAP)).cumsum() - len(GAP)
    starts, ends, owners = _span_edges(run_sizes, run_ends)
    lengths = ends - starts
    sizes = run_sizes[owners]
    letters = np.frombuffer(f"{GAP}{joined}{GAP}".encode() + bytes(MAX_WORD_LENGTH), np.uint8)
    codes = letters[:-MAX_WORD_LENGTH].astype(np.int64) - ord(GAP[0])

    windows = sliding_window_view(letters[len(GAP) :], MAX_WORD_LENGTH)
    texts = (windows[starts] * _PREFIX_MASKS[lengths]).view(known.words.dtype).ravel()
    rows = _find_rows(known.words, texts)
    facts = known.facts[rows] * FACT_UNIT
    rows[~facts.any(axis=1)] = 0  # training hides some words by clearing their facts
    if frequencies:
        raised = [frequencies.get(text.decode(), 0.0) for text in texts.tolist()]
        facts[:, _ENGLISH] = np.maximum(facts[:, _ENGLISH], raised)
    english = facts[:, _ENGLISH]

    first, last = _edge_letters(codes, starts, ends)
    cost = _spelling_costs(known.letter_costs, codes, starts, ends, first, last)
    vowels_before = _IS_VOWEL[codes[len(GAP) - 1 :]].cumsum()
    vowels = vowels_before[ends] - vowels_before[starts]

    # An unknown word is likelier as a known one with an ending, or between two common ones.
    by_length = np.zeros((size + 1, MAX_WORD_LENGTH + 1))
    by_length[starts, lengths] = np.where(lengths > 2, english, 0)
    ending_at = np.zeros(size + 1)
    np.maximum.at(ending_at, ends, by_length[starts, lengths])
    stem = by_length[starts, lengths - 1]
    ends_in_s = last % LETTERS == ord("s") - ord("a") + 1

    features = [
        *(lengths / 4, np.log(lengths), lengths == 1, lengths == 2, lengths == 3),
        *(starts == run_ends[owners] - sizes, ends == run_ends[owners]),
        np.log(np.minimum(sizes, 40)) - 2,
        *(english > 0, cost / 10, cost / (lengths + 1) - 2),
        *(vowels / lengths, vowels == 0),
        *(stem / 3, np.where(ends_in_s, stem, 0) / 3),
        by_length[starts, np.maximum(lengths - 2, 0)] / 3,
        by_length[starts + 1, lengths - 1] / 3,
        *(ending_at[starts] / 3, by_length.max(axis=1)[ends] / 3),
        *_affinities(known, starts, ends, rows),
        *_syllable_runs(starts, ends, facts[:, _PINYIN] > 0, sizes),
        *_syllable_runs(starts, ends, facts[:, _HONG_KONG] > 0, sizes),
        *facts.T / 3,
    ]
    patterns = _hash_patterns(codes, starts, ends, first, last, rows)
    return Spans(starts, ends, np.array(features, dtype=np.float32).T, patterns)


def _span_edges(sizes: Int64s, run_ends: Int64s) -> tuple[Int64s, Int64s, Int64s]:
    """Return the start, end and run of every span, by start, given each run's size and end."""
    runs, positions = _expand_ranges(run_ends - sizes, run_ends)
    last_ends = np.minimum(positions + MAX_WORD_LENGTH, run_ends[runs])
    letters, ends = _expand_ranges(positions + 1, last_ends + 1)
    return positions[letters], ends, runs[letters]


def _expand_ranges(starts: Int64s, stops: Int64s) -> tuple[Int64s, Int64s]:
    """Return for each member of each range, in order, the range's index and the member."""
    sizes = stops - starts
    owners = np.arange(len(sizes)).repeat(sizes)
    return owners, np.arange(len(owners)) + (stops - sizes.cumsum())[owners]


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
    following = (starts[words].searchsorted(ends[words], side) for side in ("left", "right"))
    left, right = (words[side] for side in _expand_ranges(*following))
    found = known.affinities[_find_rows(known.pairs, rows[left] * len(known.words) + rows[right])]
    best = np.zeros((2, len(rows)), dtype=np.float32)
    affinities = (found * FACT_UNIT / 3).astype(np.float32)
    np.maximum.at(best[0], left, affinities)
    np.maximum.at(best[1], right, affinities)
    return best


def _syllable_runs(
    starts: Int64s, ends: Int64s, is_syllable: NDArray[np.bool_], sizes: Int64s
) -> Float32s:
    """Return [2, span]: for a syllable, the longest run of syllables through it.

    The rows are the run's length in letters, scaled, and its share of the name.
    """
    spans = is_syllable.nonzero()[0]
    syllables = list(zip(starts[spans].tolist(), ends[spans].tolist(), strict=True))
    before = [0] * (ends[-1] + 1)
    after = [0] * (ends[-1] + 1)
    for start, end in syllables:
        before[end] = max(before[end], before[start] + end - start)
    for start, end in reversed(syllables):
        after[start] = max(after[start], after[end] + end - start)
    runs = np.zeros(len(starts))
    runs[spans] = [before[start] + end - start + after[end] for start, end in syllables]
    return np.array([np.minimum(runs, 16) / 6, runs / sizes], np.float32)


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
