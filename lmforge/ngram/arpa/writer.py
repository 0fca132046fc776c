"""Writing ARPA text: a whole model, or the pieces of one that is never in one place.

Numbers have six decimals, which is all that a float32 holds of a typical log-probability. Threads
format blocks of lines while the caller's thread writes the blocks before them.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import BinaryIO, NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Float32s, Int32s, Int64s, kernel
from lmforge.core.threads import map_in_order
from lmforge.core.vocabulary import BOS, Vocabulary
from lmforge.ngram.model import LOG_ZERO, NgramModel

_BLOCK = 1 << 15  # lines; a block's text stays in the processor's cache until it is written
_NUMBER_BYTES = 11  # -99.000000 and a separator
_TAB, _NEWLINE, _MINUS, _ZERO, _POINT = b"\t\n-0."
# The digits of 000 to 999, each as the low bytes of a little-endian integer.
_TRIPLES = np.array([f"{n:03d}" for n in range(1000)], "S8").view(np.int64)


class _WordBytes(NamedTuple):
    """Word i and a space fill lengths[i] bytes from pieces[starts[i]], eight bytes to a piece."""

    pieces: Int64s
    starts: Int32s
    lengths: Int32s


def write_arpa(model: NgramModel, file: BinaryIO) -> None:
    spelling = _pack_words(model.vocabulary)

    def block(place: tuple[int, int]) -> memoryview:
        order, start = place
        level, rows = model.levels[order - 1], slice(start, start + _BLOCK)
        ids = np.empty((len(level.words[rows]), order), np.int32)
        ancestors = np.arange(start, start + len(ids), dtype=np.int32)
        for position in reversed(range(order)):
            lower = model.levels[position]
            _step_down(lower.words, lower.histories, ancestors, ids, position)
        return _lines(spelling, ids, level.logprobs[rows], level.backoffs[rows])

    sizes = get_written_sizes([len(level) for level in model.levels])
    file.write(format_header(sizes))
    for order, size in enumerate(sizes, 1):
        file.write(format_section(order))
        for text in map_in_order(block, ((order, start) for start in range(0, size, _BLOCK))):
            file.write(text)
    file.write(format_footer())


def get_written_sizes(sizes: Sequence[int]) -> list[int]:
    """The n-grams in each section: no empty top order, except that KenLM wants two orders."""
    filled = [size for size in sizes if size]
    return filled + [0] * (2 - len(filled))


def format_header(sizes: Sequence[int]) -> bytes:
    lines = (f"ngram {order}={size}\n" for order, size in enumerate(sizes, 1))
    return ("\\data\\\n" + "".join(lines)).encode()


def format_section(order: int) -> bytes:
    return f"\n\\{order}-grams:\n".encode()


def format_footer() -> bytes:
    return b"\n\\end\\\n"


def format_lines(
    vocabulary: Vocabulary, ids: Int32s, logprobs: Float32s, backoffs: Float32s
) -> memoryview:
    """A line for each row of `ids`, with shape (rows, order). A back-off of 0 is left out."""
    return _lines(
        _pack_words(vocabulary),
        np.require(ids, np.int32, ["C", "W"]),
        np.require(logprobs, np.float32, ["C", "W"]),
        np.require(backoffs, np.float32, ["C", "W"]),
    )


@lru_cache(maxsize=1)
def _pack_words(vocabulary: Vocabulary) -> _WordBytes:
    words = [f"{word} ".encode() for word in vocabulary.words]
    lengths = np.array([len(word) for word in words], np.int32)
    pieces = (lengths + 7) // 8
    padded = bytearray().join([word + bytes(-len(word) % 8) for word in words])
    starts = np.cumsum(pieces, dtype=np.int32) - pieces
    return _WordBytes(np.frombuffer(padded, np.int64), starts, lengths)


def _lines(spelling: _WordBytes, ids: Int32s, logprobs: Float32s, backoffs: Float32s) -> memoryview:
    room = _total_length(spelling.lengths, ids.ravel()) + 2 * _NUMBER_BYTES * len(ids) + 16
    text = np.empty(room, np.uint8)
    # An integer at every byte of the text, so that one store writes eight bytes anywhere.
    wide: Int64s = np.ndarray((room - 7,), np.int64, text, strides=(1,))
    return text[: _format(*spelling, ids, logprobs, backoffs, text, wide)].data


@kernel
def _step_down(words: Int32s, contexts: Int32s, rows: Int32s, ids: Int32s, position: int) -> None:
    """Put the last words of a level's `rows` in a column of `ids`, and move to their contexts."""
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        ids[i, np.uint32(position)] = words[row]
        rows[i] = contexts[row]


@kernel
def _total_length(lengths: Int32s, ids: Int32s) -> int:
    total = 0
    for i in range(len(ids)):
        total += lengths[np.uint32(ids[i])]
    return total


@kernel
def _format(
    pieces: Int64s,
    starts: Int32s,
    lengths: Int32s,
    ids: Int32s,
    logprobs: Float32s,
    backoffs: Float32s,
    text: Bytes,
    wide: Int64s,
) -> int:
    """Write a line for each row of `ids` into `text`, and return the length.

    Stores through `wide` may run past their word; what follows overwrites the excess.
    """

    def put_number(value: float, at: int) -> int:
        text[np.uint64(at)] = _MINUS
        at += value < 0
        size = abs(value) if abs(value) < -LOG_ZERO else -LOG_ZERO
        millionths = np.uint32(size * 1e6 + 0.5)
        whole, fraction = divmod(millionths, np.uint32(1_000_000))
        high, low = divmod(np.uint32(fraction), np.uint32(1000))
        if whole >= 10:
            text[at] = _ZERO + whole // 10
            whole %= np.uint32(10)
            at += 1
        digits = _TRIPLES[high] << 16 | _TRIPLES[low] << 40
        wide[np.uint64(at)] = digits | _POINT << 8 | _ZERO + np.int64(whole)
        return at + 8

    at = 0
    for row in range(len(ids)):
        at = put_number(np.float64(logprobs[row]), at)
        text[np.uint64(at)] = _TAB
        at += 1
        for position in range(ids.shape[1]):
            word = np.uint32(ids[row, position])
            wide[np.uint64(at)] = pieces[np.uint32(starts[word])]
            piece = 1
            while 8 * piece < lengths[word]:
                wide[at + 8 * piece] = pieces[starts[word] + piece]
                piece += 1
            at += lengths[word]
        # OpenGrm would take a missing weight on <s> for a dead end.
        if backoffs[row] or (ids.shape[1] == 1 and ids[row, 0] == BOS):
            text[np.uint64(at - 1)] = _TAB
            at = put_number(np.float64(backoffs[row]), at) + 1
        text[np.uint64(at - 1)] = _NEWLINE
    return at
