"""A word list as the arrays that the segmenter searches.

A listed word has a probability in proportion to its count. Any other run of up to four Han
characters may be a new word, whose spelling is modelled on the list's words:

    p(word) = p(new, length) * product of p(character | its place, the character before)

A listed word and one more character may be a new word too, if that character often ends such
words in the list, as 站 and 率 do. A cut between two characters that often meet across words, such
as 就 and 能, can be given a factor. The constants were set on held-out People's Daily text.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import regex

from lmforge.core.arrays import Bools, Bytes, Float64s, Int32s, Int64s
from lmforge.core.han import HAN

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
    codes = np.minimum(to_code_points("".join(counts)), CODE_POINTS - 1)
    alphabet = np.unique(codes[codes < CODE_POINTS - 1])
    alphabet_size = len(alphabet) + 1  # with the unlisted character; longer prefixes follow
    characters = np.zeros(CODE_POINTS, np.int32)
    characters[alphabet] = np.arange(1, alphabet_size)

    lengths = np.array(list(map(len, counts)), np.int64)
    owners = np.repeat(np.arange(len(counts)), lengths)
    places = np.arange(len(codes)) - (np.cumsum(lengths) - lengths)[owners]
    letters = _Letters(characters[codes], places, lengths[owners])

    def holds_throughout(is_true: Bools) -> Bools:
        """Return, for each letter, whether something is true of every letter of its word."""
        return np.asarray(np.bincount(owners[~is_true], minlength=len(counts))[owners] == 0)

    in_trie = holds_throughout(letters.characters > 0)
    is_han = holds_throughout(_character_kinds()[codes] == HAN_CHARACTER)
    is_han &= in_trie & (letters.lengths <= MAX_NEW_WORD_LENGTH)
    is_last = places == letters.lengths - 1
    nodes = np.zeros(len(codes), np.int64)
    nodes[in_trie], parents, labels = _build_trie(letters.select(in_trie), alphabet_size)
    word_ids = np.full(len(labels), -1, np.int32)
    word_ids[nodes[in_trie & is_last]] = owners[in_trie & is_last]
    frequencies = np.array([*counts.values(), 0], np.float64)[word_ids]
    total = frequencies.sum() or 1.0

    han_counts = frequencies[nodes[is_han & is_last]]
    # Good-Turing: words are new about as often as they have the list's lowest count.
    lowest_count = han_counts.min() if len(han_counts) else 1
    num_rarest = int(np.count_nonzero(han_counts == lowest_count)) or 1
    rarest_mass = num_rarest * lowest_count / total
    new_word_rate = cut_bonus * (_NEW_WEIGHT * min(rarest_mass, _MAX_NEW_RATE))
    is_suffix = is_han & is_last & (places > 1) & (word_ids[np.roll(nodes, 1)] >= 0)
    suffixes = np.bincount(letters.characters[is_suffix], minlength=alphabet_size)
    cuts = sorted(cut_factors)
    cut_codes = to_code_points("".join(cuts)).astype(np.int64)
    return WordModel(
        _character_kinds(),
        characters,
        (alphabet_size + np.searchsorted(parents, np.arange(len(labels) + 1))).astype(np.int32),
        labels,
        word_ids,
        cut_bonus * frequencies / total,
        _positional_probabilities(letters.select(is_han), alphabet_size, new_word_rate),
        new_word_rate * suffixes**_SUFFIX_POWER / max(len(han_counts), _MIN_STEMS) ** 2,
        *_character_bigrams(letters.select(is_han), alphabet_size),
        cut_codes[0::2] << 32 | cut_codes[1::2],
        np.log(np.array([cut_factors[cut] for cut in cuts], np.float64)),
    )


def to_code_points(text: str) -> Int32s:
    """Return the text's code points as a read-only array. Lone surrogates are kept."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


class _Letters(NamedTuple):
    """Words end to end: each letter's character, its place in its word, and that word's length."""

    characters: Int32s
    places: Int64s
    lengths: Int64s

    def select(self, mask: Bools) -> "_Letters":
        return _Letters(self.characters[mask], self.places[mask], self.lengths[mask])


def _build_trie(letters: _Letters, alphabet_size: int) -> tuple[Int64s, Int64s, Int32s]:
    """Return the node that each letter reaches, the deeper nodes' parents, and all the labels."""
    nodes = letters.characters.astype(np.int64)
    arcs = [np.arange(alphabet_size)]  # into each node: its parent << 32 | its label
    num_nodes = alphabet_size
    rows = np.flatnonzero(letters.places == 1)
    while len(rows):
        distinct, inverse = np.unique(nodes[rows - 1] << 32 | nodes[rows], return_inverse=True)
        nodes[rows] = num_nodes + inverse
        arcs.append(distinct)
        num_nodes += len(distinct)
        rows = rows[letters.places[rows] + 1 < letters.lengths[rows]] + 1
    parents, labels = np.divmod(np.concatenate(arcs), 1 << 32)
    return nodes, parents[alphabet_size:], labels.astype(np.int32)


def _positional_probabilities(
    letters: _Letters, alphabet_size: int, new_word_rate: float
) -> Float64s:
    """Return `WordModel.places`: p(character | word length, place), smoothed with its unigram."""
    counts = np.zeros((alphabet_size, MAX_NEW_WORD_LENGTH + 1, MAX_NEW_WORD_LENGTH))
    np.add.at(counts, (letters.characters, letters.lengths, letters.places), 1.0)
    # About 5,000 characters are in use, however few of them the list has.
    unigram = (counts.sum(axis=(1, 2)) + 0.5) / (counts.sum() + 0.5 * max(alphabet_size, 5000))
    lengths = counts[:, :, 0].sum(axis=0)
    prior = _PLACE_PRIOR * lengths[:, None] + 100
    places: Float64s = (counts + prior * unigram[:, None, None]) / (lengths[:, None] + prior)
    places[:, :, 0] *= new_word_rate * (lengths + 1) / (lengths.sum() + MAX_NEW_WORD_LENGTH)
    places[:, MAX_NEW_WORD_LENGTH, 0] *= _IDIOM_WEIGHT
    return places


def _character_bigrams(letters: _Letters, alphabet_size: int) -> tuple[Int64s, Float64s, Float64s]:
    """Return a Witten-Bell bigram model of the characters inside words.

    Returns:
        `WordModel`'s `pairs`, `pair_shares` and `place_shares`.
    """
    seconds = np.flatnonzero(letters.places)
    seen = letters.characters[seconds - 1].astype(np.int64) << 32 | letters.characters[seconds]
    pairs, counts = np.unique(seen, return_counts=True)
    firsts = pairs >> 32
    reserved = _PAIR_PRIOR * (np.bincount(firsts, minlength=alphabet_size) + 1)
    totals = np.bincount(firsts, counts, alphabet_size) + reserved
    return pairs, counts / totals[firsts], reserved / totals


@cache
def _character_kinds() -> Bytes:
    """Return the kind of each code point: ALONE, LETTER or HAN_CHARACTER."""
    plane = np.arange(0x10000, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    kinds = np.full(CODE_POINTS, ALONE, np.uint8)
    for kind, members in ((LETTER, r"\p{L}\p{M}\p{N}'"), (HAN_CHARACTER, HAN)):
        for run in regex.finditer(f"[{members}]+", plane):
            kinds[run.start() : run.end()] = kind
    kinds[0x20000:-1] = HAN_CHARACTER  # the last entry stands for all later code points
    return kinds
