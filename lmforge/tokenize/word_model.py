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
ALONE = 0
LETTER = 1
HAN_CHARACTER = 2
MAX_NEW_WORD_LENGTH = 4
CUT_BONUS = 5.0  # neighbours depend on each other, so a product of unigrams undervalues a cut

_NEW_WEIGHT = 2.0  # other text has more new words than the list's own would
_SUFFIX_POWER = 1.5  # the suffixes with the most words make more than their share of new ones
_IDIOM_WEIGHT = 0.35  # four-character words are mostly idioms, which are seldom new
_PLACE_PRIOR = 0.3  # the weight of a character's use in any place, against its use in this one
_PAIR_PRIOR = 4.0  # the weight of the place alone, for each distinct character seen to follow
# A short list says little about how often words are new, or about their stems.
_MAX_NEW_RATE = 0.04
_MIN_STEMS = 10_000


class WordModel(NamedTuple):
    """The segmenter's model as arrays: a trie of listed words, and a spelling model for new ones.

    Node 0 of the trie is any unlisted character. Deeper nodes follow by length and spelling.
    """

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


def build_word_model(
    counts: Mapping[str, float], cut_bonus: float, cut_factors: Mapping[str, float]
) -> WordModel:
    """Return the segmenter's model of a word list.

    Args:
        counts: Each word's count, which is positive. Words are numbered in this order.
        cut_bonus: A factor on every word's probability.
        cut_factors: Further factors for a word boundary between two characters, by the pair.
    """
    alphabet = sorted({c for word in counts for c in word if ord(c) < CODE_POINTS - 1})
    known = set(alphabet)
    words = [word for word in counts if known.issuperset(word)]
    prefixes = {word[:end] for word in words for end in range(2, len(word) + 1)}
    spellings = ["", *alphabet, *sorted(sorted(prefixes), key=len)]
    nodes = {spelling: node for node, spelling in enumerate(spellings)}
    alphabet_size = len(alphabet) + 1  # with the unlisted character; longer prefixes follow

    characters = np.zeros(CODE_POINTS, np.int32)
    characters[[ord(c) for c in alphabet]] = np.arange(1, alphabet_size)
    parents = [nodes[spelling[:-1]] for spelling in spellings[alphabet_size:]]
    child_starts = alphabet_size + np.searchsorted(parents, np.arange(len(spellings) + 1))
    word_ids = {word: number for number, word in enumerate(counts)}
    frequencies = np.array([counts.get(spelling, 0) for spelling in spellings], np.float64)
    total = frequencies.sum() or 1.0

    han_words = [
        word for word in words if len(word) <= MAX_NEW_WORD_LENGTH and all(map(is_han, word))
    ]
    sorted_counts = sorted(counts[word] for word in han_words) or [1]
    encoded_words = [[nodes[c] for c in word] for word in han_words]
    # Good-Turing: words are new about as often as they have the list's lowest count.
    lowest_count = sorted_counts[0]
    rarest_mass = sorted_counts.count(lowest_count) * lowest_count / total
    new_word_rate = _NEW_WEIGHT * min(rarest_mass, _MAX_NEW_RATE)
    endings = [nodes[word[-1]] for word in han_words if len(word) > 2 and word[:-1] in counts]
    suffixes = np.bincount(np.array(endings, np.int64), minlength=alphabet_size)
    cuts = sorted(cut_factors)
    return WordModel(
        _character_kinds(),
        characters,
        child_starts.astype(np.int32),
        np.array([nodes[spelling[-1:]] for spelling in spellings], np.int32),
        np.array([word_ids.get(spelling, -1) for spelling in spellings], np.int32),
        cut_bonus * frequencies / total,
        _positional_probabilities(encoded_words, alphabet_size, cut_bonus * new_word_rate),
        cut_bonus * new_word_rate * suffixes**_SUFFIX_POWER / max(len(han_words), _MIN_STEMS) ** 2,
        *_character_bigrams(encoded_words, alphabet_size),
        np.array([ord(left) << 32 | ord(right) for left, right in map(tuple, cuts)], np.int64),
        np.log(np.array([cut_factors[cut] for cut in cuts], np.float64)),
    )


def _positional_probabilities(
    encoded_words: list[list[int]], alphabet_size: int, new_word_rate: float
) -> Float64s:
    """Return `WordModel.places`: p(character | word length, place), smoothed with its unigram."""
    counts = np.zeros((alphabet_size, MAX_NEW_WORD_LENGTH + 1, MAX_NEW_WORD_LENGTH))
    cells = [(c, len(word), place) for word in encoded_words for place, c in enumerate(word)]
    np.add.at(counts, tuple(np.array(cells, np.int64).reshape(-1, 3).T), 1)
    # About 5,000 characters are in use, however few of them the list has.
    unigram = (counts.sum(axis=(1, 2)) + 0.5) / (counts.sum() + 0.5 * max(alphabet_size, 5000))
    lengths = counts[:, :, 0].sum(axis=0)
    prior = _PLACE_PRIOR * lengths[:, None] + 100
    places: Float64s = (counts + prior * unigram[:, None, None]) / (lengths[:, None] + prior)
    places[:, :, 0] *= new_word_rate * (lengths + 1) / (lengths.sum() + MAX_NEW_WORD_LENGTH)
    places[:, MAX_NEW_WORD_LENGTH, 0] *= _IDIOM_WEIGHT
    return places


def _character_bigrams(
    encoded_words: list[list[int]], alphabet_size: int
) -> tuple[Int64s, Float64s, Float64s]:
    """Return a Witten-Bell bigram model of the characters inside words.

    Returns:
        `WordModel`'s `pairs`, `pair_shares` and `place_shares`.
    """
    seen = Counter(
        first << 32 | second for word in encoded_words for first, second in pairwise(word)
    )
    pairs = np.array(sorted(seen), np.int64)
    counts = np.array([seen[pair] for pair in pairs.tolist()], np.float64)
    firsts = pairs >> 32
    reserved = _PAIR_PRIOR * (np.bincount(firsts, minlength=alphabet_size) + 1)
    totals = np.bincount(firsts, counts, alphabet_size) + reserved
    return pairs, counts / totals[firsts], reserved / totals


@cache
def _character_kinds() -> Bytes:
    """Return the kind of each code point: ALONE, LETTER or HAN_CHARACTER."""

    def kind(character: str) -> int:
        if is_han(character):
            return HAN_CHARACTER
        joins = unicodedata.category(character)[0] in "LMN" or character == "'"
        return LETTER if joins else ALONE

    kinds = np.full(CODE_POINTS, ALONE, np.uint8)
    kinds[:0x10000] = [kind(chr(code)) for code in range(0x10000)]
    kinds[0x20000:-1] = HAN_CHARACTER  # the last entry stands for all later code points
    return kinds
