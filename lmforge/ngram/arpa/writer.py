"""Write ARPA text: a whole model, or the pieces of one that is never in one place.

Input: a model, or rows of word ids with their weights.
Output: a line for each row, in the same order. A whole model's are sorted by their words' ids.

Numbers have six decimals, which is all that a float32 holds of a typical log-probability. Threads
format blocks of lines while the caller's thread writes the blocks before them. Kernels cast their
indices as `core.arrays` explains.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import BinaryIO, NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Float32s, Int32s, Int64s, kernel
from lmforge.core.threads import map_in_order
from lmforge.core.vocabulary import BOS, Vocabulary
from lmforge.ngram.assemble import NgramTable
from lmforge.ngram.model import LOG_ZERO, NgramModel

_BLOCK = 1 << 15  # lines; a block's text stays in the processor's cache until it is written
_NUMBER_BYTES = 11  # -99.000000 and a separator
_TAB, _NEWLINE, _MINUS, _ZERO, _POINT = b"\t\n-0."
# The digits of 000 to 999, each as the low bytes of a little-endian integer.
_TRIPLES = np.array([f"{n:03d}" for n in range(1000)], "S8").view(np.int64)


class _WordBytes(NamedTuple):
    """A vocabulary's UTF-8, in pieces of eight bytes that are each copied with one store.

    Word i, with a space after it, fills lengths[i] bytes from pieces[starts[i]] on.
    """

    pieces: Int64s
    starts: Int32s
    lengths: Int32s


def write_arpa(model: NgramModel, file: BinaryIO) -> None:
    """Write a whole model as ARPA text. The same model gives the same bytes."""

    def extract_blocks(order: int) -> Iterator[NgramTable]:
        level = model.levels[order - 1]
        for start in range(0, len(level), _BLOCK):
            stop = min(start + _BLOCK, len(level))
            ngrams = model.ngrams(order, np.arange(start, stop, dtype=np.int32))
            yield NgramTable(ngrams, level.logprobs[start:stop], level.backoffs[start:stop])

    write_tables(model.vocabulary, list(map(len, model.levels)), extract_blocks, file)


def write_tables(
    vocabulary: Vocabulary,
    sizes: Sequence[int],
    tables: Callable[[int], Iterable[NgramTable]],
    file: BinaryIO,
) -> None:
    """Write ARPA text from tables of n-grams, which need not be in memory together.

    Args:
        vocabulary: The words that the ids stand for.
        sizes: The number of n-grams of each order.
        tables: Gives the rows of an order, in any number of tables.
        file: Where to write.
    """
    word_bytes = _pack_words(vocabulary)
    sizes = get_written_sizes(sizes)
    file.write(format_header(sizes))
    for order, size in enumerate(sizes, 1):
        file.write(format_section(order))
        blocks = (
            table.select(slice(start, start + _BLOCK))
            for table in (tables(order) if size else ())
            for start in range(0, len(table.ngrams), _BLOCK)
        )
        for text in map_in_order(lambda block: _format_rows(word_bytes, *block), blocks):
            file.write(text)
    file.write(format_footer())


def get_written_sizes(sizes: Sequence[int]) -> list[int]:
    """Return the sizes of the sections: those that are not empty, but two at least, for KenLM."""
    filled = [size for size in sizes if size]
    return filled + [0] * (2 - len(filled))


def format_header(sizes: Sequence[int]) -> bytes:
    """Return the header of a file with this many n-grams of each order."""
    lines = (f"ngram {order}={size}\n" for order, size in enumerate(sizes, 1))
    return ("\\data\\\n" + "".join(lines)).encode()


def format_section(order: int) -> bytes:
    """Return the title of one order's section."""
    return f"\n\\{order}-grams:\n".encode()


def format_footer() -> bytes:
    """Return the lines that end a file."""
    return b"\n\\end\\\n"


def format_lines(
    vocabulary: Vocabulary, ids: Int32s, logprobs: Float32s, backoffs: Float32s
) -> memoryview:
    """Return a line for each row of `ids`, with shape (rows, order). Back-offs of 0 are omitted."""
    return _format_rows(
        _pack_words(vocabulary),
        np.require(ids, np.int32, ["C", "W"]),
        np.require(logprobs, np.float32, ["C", "W"]),
        np.require(backoffs, np.float32, ["C", "W"]),
    )


@lru_cache(maxsize=1)
def _pack_words(vocabulary: Vocabulary) -> _WordBytes:
    words = list(map(str.encode, vocabulary.words))
    lengths = np.fromiter(map(len, words), np.int32, len(words)) + 1
    pieces = (lengths + 7) // 8
    padded = bytearray().join(map(bytes.ljust, words, (8 * pieces).tolist()))
    starts = np.cumsum(pieces, dtype=np.int32) - pieces
    return _WordBytes(np.frombuffer(padded, np.int64), starts, lengths)


def _format_rows(
    word_bytes: _WordBytes, ids: Int32s, logprobs: Float32s, backoffs: Float32s
) -> memoryview:
    capacity = _sum_lengths(word_bytes.lengths, ids.ravel()) + 2 * _NUMBER_BYTES * len(ids) + 16
    text = np.empty(capacity, np.uint8)
    # An integer at every byte of the text, so that one store writes eight bytes anywhere.
    wide: Int64s = np.ndarray((capacity - 7,), np.int64, text, strides=(1,))
    return text[: _format(*word_bytes, ids, logprobs, backoffs, text, wide)].data


@kernel
def _sum_lengths(lengths: Int32s, ids: Int32s) -> int:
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
        """Write a number with six decimals at `at`, and return where it ends."""
        text[np.uint64(at)] = _MINUS
        at += value < 0  # otherwise the first digit overwrites the sign
        size = abs(value) if abs(value) < -LOG_ZERO else -LOG_ZERO
        millionths = np.uint32(size * 1e6 + 0.5)
        whole, fraction = divmod(millionths, np.uint32(1_000_000))
        high, low = divmod(np.uint32(fraction), np.uint32(1000))
        if whole >= 10:
            text[at] = _ZERO + whole // 10
            whole %= np.uint32(10)
            at += 1
        # From the lowest byte up: the units, the point, and two triples of decimals.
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
