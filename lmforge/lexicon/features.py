"""The evidence for each reading of a polyphone: its context, and the dictionary words around it."""

from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bools, Float64s, Int32s, Int64s, kernel
from lmforge.core.jit import inner_loop
from lmforge.lexicon.dictionary import PackedRows
from lmforge.lexicon.trie import EMPTY, ROOT, Segmentation, Trie, combine, find_child

BREAK = "\n"  # between texts, none of which is context for another
_BREAK_CODE = ord(BREAK)

# What a polyphone is: a word by itself, part of a word that has no reading, or part of a term.
ALONE, INSIDE, TERM = KINDS = range(3)

# The columns of context features. Each of the last three is followed by that of the other side.
KIND, EDGE, WORD, EDGE_AND_CLASS = range(4)
CHARACTER_BESIDE, CLASS_BESIDE, WORD_BESIDE = range(4, 10, 2)
NUM_FEATURES = 10

# The columns of votes. A dictionary word that overlaps the polyphone lies within its segmented word
# or across an edge of that. A split word (開完個會) has it as its verb or its object.
WITHIN, ACROSS, VERB, OBJECT = range(4)
NUM_VOTES = 4

_MAX_OVERLAP_LENGTH = 4
# What may stand inside a verb-object word: aspect markers, then an amount and a classifier.
# They are tuples, since a kernel that searches an array with `in` would load SciPy.
_ASPECT = tuple(map(ord, "咗緊過完晒返埋吓下開親住唔到得了过着"))
_AMOUNT = tuple(map(ord, "一兩两三幾几成半多少好大乜咩嘢呢嗰"))
_CLASSIFIER = tuple(map(ord, "個个次場场啲陣日天件條張隻間份本部架頂對套輪餐封幅首鋪嘅乜咩嘢"))
_MAX_INFIX_LENGTH = 5


class Polyphones(NamedTuple):
    """The characters of a text that have several readings, and that no dictionary word reads.

    Attributes:
        positions: Where each polyphone is in the text.
        features: The hashes of its context features, or `EMPTY`; shape (polyphones, NUM_FEATURES).
        first_candidates: Where its readings start in the arrays below, and then their length.
        sounds: For each candidate reading, its index in `Dictionary.sounds`.
        identities: A hash of its character and its sound.
        votes: Its probability in the words around it; shape (candidates, NUM_VOTES).
    """

    positions: Int64s
    features: Int64s
    first_candidates: Int64s
    sounds: Int32s
    identities: Int64s
    votes: Float64s


@kernel
def find_readers(codes: Int32s, words: Segmentation, trie: Trie, packed: PackedRows) -> Int32s:
    """Return the row that reads each character: its word's if that has readings, else its own."""
    rows = words.rows.copy()
    for position, row in enumerate(rows):
        if not packed.num_readings[row]:
            rows[position] = trie.rows[find_child(trie, ROOT, codes[position])]
    return rows


@kernel
def describe_polyphones(
    positions: Int64s,
    codes: Int32s,
    in_term: Bools,
    words: Segmentation,
    trie: Trie,
    packed: PackedRows,
) -> Polyphones:
    """Return the features and candidate readings of the polyphones at some positions of a text.

    Args:
        positions: Indices in `codes`.
        codes: The text, which starts and ends with `BREAK`.
        in_term: Whether each character is part of a term.
        words: The text's segmentation.
        trie: The dictionary's words.
        packed: Their classes and readings.
    """
    rows = np.empty(len(positions), np.int32)
    firsts = np.zeros(len(positions) + 1, np.int64)
    for index, position in enumerate(positions):
        rows[index] = trie.rows[find_child(trie, ROOT, codes[position])]
        firsts[index + 1] = firsts[index] + packed.num_readings[rows[index]]
    features = np.full((len(positions), NUM_FEATURES), EMPTY, np.int64)
    sounds = np.empty(firsts[-1], np.int32)
    identities = np.empty(firsts[-1], np.int64)
    votes = np.zeros((firsts[-1], NUM_VOTES))
    for index, position in enumerate(positions):
        first = firsts[index]
        end = firsts[index + 1]
        for candidate in range(first, end):
            reading = packed.first_readings[rows[index]] + candidate - first
            sounds[candidate] = packed.sounds[packed.first_sounds[reading]]
            identities[candidate] = combine(codes[position], packed.sound_hashes[sounds[candidate]])
        _extract_features(features[index], position, codes, in_term[position], words, packed)
        _collect_votes(votes[first:end], sounds[first:end], position, codes, words, trie, packed)
    return Polyphones(positions, features, firsts, sounds, identities, votes)


@inner_loop
def _extract_features(
    features: Int64s,
    position: int,
    codes: Int32s,
    in_term: bool,
    words: Segmentation,
    packed: PackedRows,
) -> None:
    """Fill in a polyphone's context features: its word, its neighbours and their word classes."""
    start = words.starts[position]
    end = words.ends[position]
    alone = end - start == 1
    features[KIND] = combine(KIND, TERM if in_term else ALONE if alone else INSIDE)
    if not alone:
        edge = 0 if position == start else 1 if position == end - 1 else 2
        features[EDGE] = combine(EDGE, edge)
        features[WORD] = _hash_span(WORD, codes, start, end)
        word_class = packed.classes[words.rows[position]]
        features[EDGE_AND_CLASS] = combine(combine(EDGE_AND_CLASS, edge), word_class)
    for side, beside in enumerate((position - 1, position + 1)):
        has_neighbor = codes[beside] != _BREAK_CODE
        if has_neighbor:
            features[CHARACTER_BESIDE + side] = combine(CHARACTER_BESIDE + side, codes[beside])
        class_column = combine(CLASS_BESIDE + side, int(in_term))
        if alone and has_neighbor:
            # A character with no class is known by its shape, or is a letter.
            word_class = packed.classes[words.rows[beside]] or min(codes[beside], ord("a"))
            features[CLASS_BESIDE + side] = combine(class_column, word_class)
            if words.ends[beside] - words.starts[beside] > 1:
                features[WORD_BESIDE + side] = _hash_span(
                    WORD_BESIDE + side, codes, words.starts[beside], words.ends[beside]
                )
        elif in_term:
            features[CLASS_BESIDE + side] = class_column


@inner_loop
def _hash_span(column: int, codes: Int32s, start: int, end: int) -> int:
    feature = column
    for position in range(start, end):
        feature = combine(feature, codes[position])
    return feature


@inner_loop
def _collect_votes(
    votes: Float64s,
    sounds: Int32s,
    position: int,
    codes: Int32s,
    words: Segmentation,
    trie: Trie,
    packed: PackedRows,
) -> None:
    """Add up the probabilities that the dictionary words around a polyphone give its `sounds`."""
    for start in range(max(position - _MAX_OVERLAP_LENGTH + 1, 0), position + 1):
        node = find_child(trie, ROOT, codes[start])
        end = start + 1
        while trie.keys[node] != EMPTY:
            node = find_child(trie, node, codes[end])
            end += 1
            if end > position:
                is_within = words.starts[position] <= start and end <= words.ends[position]
                column = WITHIN if is_within else ACROSS
                _vote(votes[:, column], sounds, trie.rows[node], position - start, packed)
    for distance in range(2, _MAX_INFIX_LENGTH + 2):
        for column, verb in ((VERB, position), (OBJECT, position - distance)):
            if verb >= 0 and verb + distance < len(codes):
                node = find_child(trie, find_child(trie, ROOT, codes[verb]), codes[verb + distance])
                row = trie.rows[node]
                if packed.num_readings[row] and _is_infix(codes, verb + 1, verb + distance):
                    _vote(votes[:, column], sounds, row, min(position - verb, 1), packed)


@inner_loop
def _vote(votes: Float64s, sounds: Int32s, row: int, offset: int, packed: PackedRows) -> None:
    """Add the probability of each of a word's readings to the sound that it has at an offset."""
    first = packed.first_readings[row]
    for reading in range(first, first + packed.num_readings[row]):
        for candidate, sound in enumerate(sounds):
            if sound == packed.sounds[packed.first_sounds[reading] + offset]:
                votes[candidate] += packed.probabilities[reading]


@inner_loop
def _is_infix(codes: Int32s, start: int, end: int) -> bool:
    """Return whether a span is some aspect markers, and then perhaps an amount and a classifier."""
    while start < end and codes[start] in _ASPECT:
        start += 1
    if start == end:
        return True
    while start < end - 1 and codes[start] in _AMOUNT:
        start += 1
    return start == end - 1 and codes[start] in _CLASSIFIER
