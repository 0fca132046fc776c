"""A word list as the arrays that the segmenter searches.

A listed word has a probability in proportion to its count. Any other run of up to four Han
characters may be a new word, whose spelling is modelled on the list's words:

    p(word) = p(new, length) * product of p(character | its place, the character before)

A listed word and one more character may be a new word too, if that character often ends such
words in the list, as 站 and 率 do. A cut between two characters that often meet across words, such
as 就 and 能, can be given a factor. The constants were set on held-out People's Daily text.
"""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Float64s, Int32s, Int64s
from lmforge.core.han import is_han

CODE_POINTS = 0x40000  # no later plane holds letters
ALONE, LETTER, HAN_CHARACTER = 0, 1, 2
LONGEST_NEW_WORD = 4
CUT_BONUS = 5.0  # neighbours depend on each other, so a product of unigrams undervalues a cut

_NEW_WEIGHT = 2.0  # other text has more new words than the list's own would
_SUFFIX_POWER = 1.5  # the suffixes with the most words make more than their share of new ones
_IDIOM_WEIGHT = 0.35  # four-character words are mostly idioms, which are seldom new
_PLACE_PRIOR = 0.3  # the weight of a character's use in any place, against its use in this one
_PAIR_PRIOR = 4.0  # the weight of the place alone, for each distinct character seen to follow
# A short list says little about how often words are new, or about their stems.
_MOST_NEW = 0.04
_FEWEST_STEMS = 10_000


class WordModel(NamedTuple):
    """Node 0 of the trie is any unlisted character. Deeper nodes follow by length and spelling."""

    kinds: Bytes  # by code point: ALONE, LETTER or HAN_CHARACTER
    characters: Int32s  # by code point: the node of that character
    child_starts: Int32s  # node n's children are child_starts[n] to child_starts[n + 1]
    labels: Int32s  # by node: the node of its last character
    words: Int32s  # by node: the word's place in the list, or -1
    probabilities: Float64s  # by node: p(word), or 0
    places: Float64s  # (character, length, place): p(character), times p(new, length) at place 0
    suffixes: Float64s  # by character: p(a given listed word with this character added)
    pairs: Int64s  # sorted: first character << 32 | second character
    pair_shares: Float64s  # by pair: its part of p(second | first)
    place_shares: Float64s  # by first character: the part that is left to `places`
    cuts: Int64s  # sorted: the code point before a cut << 32 | the one after
    cut_scores: Float64s  # by cut: the log of its factor


def word_model(
    counts: Mapping[str, float], cut_bonus: float, cut_factors: Mapping[str, float]
) -> WordModel:
    """From positive counts. Words are numbered in the mapping's order."""
    alphabet = sorted({c for word in counts for c in word if ord(c) < CODE_POINTS - 1})
    known = set(alphabet)
    words = [word for word in counts if known.issuperset(word)]
    prefixes = {word[:end] for word in words for end in range(2, len(word) + 1)}
    spellings = ["", *alphabet, *sorted(sorted(prefixes), key=len)]
    nodes = {spelling: node for node, spelling in enumerate(spellings)}
    first_deep = len(alphabet) + 1

    characters = np.zeros(CODE_POINTS, np.int32)
    characters[[ord(c) for c in alphabet]] = np.arange(1, first_deep)
    parents = [nodes[spelling[:-1]] for spelling in spellings[first_deep:]]
    child_starts = first_deep + np.searchsorted(parents, np.arange(len(spellings) + 1))
    numbers = {word: number for number, word in enumerate(counts)}
    frequencies = np.array([counts.get(spelling, 0) for spelling in spellings], np.float64)
    total = frequencies.sum() or 1.0

    han = [word for word in words if len(word) <= LONGEST_NEW_WORD and all(map(is_han, word))]
    ranked = sorted(counts[word] for word in han) or [1]
    spelled = [[nodes[c] for c in word] for word in han]
    # Good-Turing: words are new about as often as they have the list's lowest count.
    new = _NEW_WEIGHT * min(max(ranked.count(ranked[0]), 1) * ranked[0] / total, _MOST_NEW)
    endings = [nodes[word[-1]] for word in han if len(word) > 2 and word[:-1] in counts]
    suffixes = np.bincount(np.array(endings, np.int64), minlength=first_deep)
    cuts = sorted(cut_factors)
    return WordModel(
        _kinds(),
        characters,
        child_starts.astype(np.int32),
        np.array([nodes[spelling[-1:]] for spelling in spellings], np.int32),
        np.array([numbers.get(spelling, -1) for spelling in spellings], np.int32),
        cut_bonus * frequencies / total,
        _places(spelled, first_deep, cut_bonus * new),
        cut_bonus * new * suffixes**_SUFFIX_POWER / max(len(han), _FEWEST_STEMS) ** 2,
        *_pairs(spelled, first_deep),
        np.array([ord(left) << 32 | ord(right) for left, right in map(tuple, cuts)], np.int64),
        np.log(np.array([cut_factors[cut] for cut in cuts], np.float64)),
    )


def _places(spelled: list[list[int]], alphabet: int, new: float) -> Float64s:
    seen = np.zeros((alphabet, LONGEST_NEW_WORD + 1, LONGEST_NEW_WORD))
    cells = [(c, len(word), place) for word in spelled for place, c in enumerate(word)]
    np.add.at(seen, tuple(np.array(cells, np.int64).reshape(-1, 3).T), 1)
    # About 5,000 characters are in use, however few of them the list has.
    anywhere = (seen.sum(axis=(1, 2)) + 0.5) / (seen.sum() + 0.5 * max(alphabet, 5000))
    lengths = seen[:, :, 0].sum(axis=0)
    prior = _PLACE_PRIOR * lengths[:, None] + 100
    places: Float64s = (seen + prior * anywhere[:, None, None]) / (lengths[:, None] + prior)
    places[:, :, 0] *= new * (lengths + 1) / (lengths.sum() + LONGEST_NEW_WORD)
    places[:, LONGEST_NEW_WORD, 0] *= _IDIOM_WEIGHT
    return places


def _pairs(spelled: list[list[int]], alphabet: int) -> tuple[Int64s, Float64s, Float64s]:
    """Witten-Bell estimates of the next character inside a word."""
    seen = Counter(first << 32 | second for word in spelled for first, second in pairwise(word))
    pairs = np.array(sorted(seen), np.int64)
    counts = np.array([seen[pair] for pair in pairs.tolist()], np.float64)
    firsts = pairs >> 32
    left = _PAIR_PRIOR * (np.bincount(firsts, minlength=alphabet) + 1)
    totals = np.bincount(firsts, counts, alphabet) + left
    return pairs, counts / totals[firsts], left / totals


@cache
def _kinds() -> Bytes:
    def kind(character: str) -> int:
        if is_han(character):
            return HAN_CHARACTER
        joins = unicodedata.category(character)[0] in "LMN" or character == "'"
        return LETTER if joins else ALONE

    kinds = np.full(CODE_POINTS, ALONE, np.uint8)
    kinds[:0x10000] = [kind(chr(code)) for code in range(0x10000)]
    kinds[0x20000:-1] = HAN_CHARACTER  # the last entry stands for all later code points
    return kinds
