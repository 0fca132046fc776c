"""A writer for KenLM's binary format, in its default "probing" layout.

The kenlm package reads this format but cannot write it, and lacks the program `build_binary`. The
file is the one that program would make from the model's ARPA file. It has, in little-endian order:

1. a header, with the number of n-grams of each order;
2. a hash table from each word to its id;
3. the unigrams' weights, by id;
4. a hash table for each higher order, from an n-gram to its weights;
5. the words, each ended by a zero byte.

The tables store only hashes as keys, and resolve collisions by linear probing.
"""

import struct
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from lmforge.core.arrays import Float32s, Int32s, Int64s, kernel
from lmforge.ngram.model import Level, NgramModel

Hashes = NDArray[np.uint64]

BUCKETS_PER_ENTRY = 1.5

_MAGIC = b"mmap lm http://kheafield.com/code format version 5\n"
# The reader compares these constants with its own, to check the sizes and order of bytes.
_SIGNATURE = struct.pack("<56s3f3IQ", _MAGIC, 0.0, 1.0, -0.5, 1, 0xFFFFFFFF, 0, 1)
_PARAMETERS = struct.Struct("<B3xfi?3xI")  # order, buckets per entry, layout, has words, version
_PROBING_LAYOUT = 0
_VERSION = 0

# An n-gram's hash is its suffix's times the first, xor its first word's id + 1 times the second.
_SUFFIX_FACTOR = np.uint64(8978948897894561157)
_WORD_FACTOR = np.uint64(17894857484156487943)

_MURMUR_FACTOR = 0xC6A4A7935BD1E995
_MURMUR_SHIFT = 47
_MASK_64 = (1 << 64) - 1


def write_probing(model: NgramModel, file: BinaryIO) -> None:
    """Write a model to an open file as a KenLM binary.

    KenLM loads nothing shorter than a bigram model, so a unigram model gets an empty second order.
    """
    levels = list(model.levels)
    if len(levels) == 1:
        no_rows = np.empty(0, np.int32)
        no_weights = np.empty(0, np.float32)
        levels.append(Level(no_rows, no_rows, no_rows, no_weights, no_weights))
    header = _SIGNATURE
    header += _PARAMETERS.pack(len(levels), BUCKETS_PER_ENTRY, _PROBING_LAYOUT, True, _VERSION)
    header += struct.pack(f"<{len(levels)}Q", *map(len, levels))
    file.write(header + bytes(-len(header) % 8))

    words = [word.encode() for word in model.vocabulary.words]
    file.write(struct.pack("<2I", _VERSION, len(words)))
    # <unk> has the id 0 here as in KenLM. It is counted, but is the one word not in the table.
    word_hashes = np.array([_hash_word(word) for word in words[1:]], np.uint64)
    _write_table(file, word_hashes, [np.arange(1, len(words), dtype=np.int32)], len(words))

    file.write(np.column_stack(_mark_extensions(levels[0], levels[1])).tobytes())
    file.write(bytes(8))  # KenLM's spare unigram, for a model that has no <unk>
    first_words = levels[0].words.astype(np.uint64)
    hashes = first_words
    for order, level in enumerate(levels[1:], 2):
        first_words = first_words[level.histories]
        hashes = hashes[level.suffixes] * _SUFFIX_FACTOR
        hashes ^= (first_words + np.uint64(1)) * _WORD_FACTOR
        is_highest = order == len(levels)
        weights = [-abs(level.logprobs)] if is_highest else _mark_extensions(level, levels[order])
        _write_table(file, hashes, weights, len(level))
    file.write(b"".join(word + b"\0" for word in words))


def _mark_extensions(level: Level, higher: Level) -> list[Float32s]:
    """Return a level's log-probabilities and back-offs, with KenLM's flags in their sign bits.

    A log-probability is positive if a longer n-gram ends in this one. A back-off of zero is
    negative unless a longer n-gram starts with this one.
    """
    logprobs = -abs(level.logprobs)
    logprobs[higher.suffixes] *= -1
    zeros = np.full(len(level), -0.0, np.float32)
    zeros[higher.histories] = 0.0
    return [logprobs, np.where(level.backoffs == 0, zeros, level.backoffs)]


def _write_table(
    file: BinaryIO, hashes: Hashes, columns: list[Float32s] | list[Int32s], num_entries: int
) -> None:
    """Write a hash table that is sized for `num_entries`. A bucket is a hash and its columns."""
    # The reader works the size out again, so this must round as its 32-bit floats do.
    scaled = np.float32(BUCKETS_PER_ENTRY) * np.float32(num_entries)
    num_buckets = max(num_entries + 1, int(scaled))
    values = [(f"value{index}", column.dtype) for index, column in enumerate(columns)]
    table = np.zeros(num_buckets, [("hash", "<u8"), *values])
    buckets = _probe((hashes % np.uint64(num_buckets)).astype(np.int64), num_buckets)
    table["hash"][buckets] = hashes
    for (name, _), column in zip(values, columns, strict=True):
        table[name][buckets] = column
    file.write(table.data)


@kernel
def _probe(buckets: Int64s, num_buckets: int) -> Int64s:
    """Move each entry in turn from its ideal bucket to the next free one, and return the array."""
    is_taken = np.zeros(num_buckets, np.bool_)
    for entry in range(len(buckets)):
        bucket = buckets[entry]
        while is_taken[bucket]:
            bucket = bucket + 1 if bucket + 1 < num_buckets else 0
        is_taken[bucket] = True
        buckets[entry] = bucket
    return buckets


def _hash_word(word: bytes) -> int:
    """Return MurmurHash64A of a word, with the seed 0."""
    state = len(word) * _MURMUR_FACTOR & _MASK_64
    for start in range(0, len(word), 8):
        block = int.from_bytes(word[start : start + 8], "little")
        if start + 8 <= len(word):
            block = _mix(block * _MURMUR_FACTOR & _MASK_64)
        state = (state ^ block) * _MURMUR_FACTOR & _MASK_64
    state = _mix(state)
    return state ^ state >> _MURMUR_SHIFT


def _mix(value: int) -> int:
    return (value ^ value >> _MURMUR_SHIFT) * _MURMUR_FACTOR & _MASK_64
