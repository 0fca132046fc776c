"""Parse the n-gram rows of an ARPA file.

Input: whole lines of one section, as bytes.
Output: word ids and numbers, in the same order.

Kernels cast their indices as `core.arrays` explains. They add comparisons to counters where a
branch would be hard to predict.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Float32s, Int32s, Int64s, kernel
from lmforge.core.hashing import SIGNED_GOLDEN
from lmforge.ngram.assemble import NgramTable
from lmforge.ngram.model import LOG_ZERO

OK, BAD_NUMBER, UNKNOWN_WORD, BAD_LENGTH = range(4)

_NEWLINE, _SPACE, _TAB, _RETURN, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E, _I, _N, _F = (
    b"\n \t\r+-.09einf"
)
_LOWER_CASE = 0x20
_MAX_EXACT_BYTES = 6  # up to this length, no two words have the same key
_SIGN_BIT = -(1 << 63)  # marks the keys of longer words, which may collide
_MAX_EXPONENT = 60
_POWERS = 10.0 ** np.arange(-_MAX_EXPONENT, _MAX_EXPONENT + 1)
_KEY, _ID, _START, _END = range(4)  # the columns of WordTable.slots


class WordTable(NamedTuple):
    """An open-addressed hash table from a word's bytes to its id.

    Attributes:
        slots: A power of two of rows. Each has a word's key (0 if it is empty), its id, and where
            it starts and ends in `word_bytes`.
        word_bytes: All the words, with a newline after each.
    """

    slots: Int64s
    word_bytes: Bytes


class ParsedRows(NamedTuple):
    """The result of parsing a block of lines.

    Attributes:
        table: The rows before the first fault.
        lines: The number of whole lines that they took.
        fault: OK, BAD_NUMBER, UNKNOWN_WORD or BAD_LENGTH.
        field: The start of the field that is at fault.
    """

    table: NgramTable
    lines: int
    fault: int
    field: str


def make_word_table(ids: Mapping[bytes, int]) -> WordTable:
    """Return the hash table of these words, given as UTF-8."""
    word_bytes = np.frombuffer(b"".join(word + b"\n" for word in ids), np.uint8)
    slots = np.zeros((2 << len(ids).bit_length(), 4), np.int64)
    _fill_slots(slots, word_bytes, np.fromiter(ids.values(), np.int64, len(ids)))
    return WordTable(slots, word_bytes)


def parse_rows(text: bytes, order: int, words: WordTable) -> ParsedRows:
    """Parse whole lines, each a log-probability, `order` words and perhaps a back-off weight."""
    max_rows = len(text) // (2 * order + 2) + 1
    ngrams = np.empty((max_rows, order), np.int32)
    logprobs = np.empty(max_rows, np.float32)
    backoffs = np.empty(max_rows, np.float32)
    rows, lines, fault, start, end = _parse(
        np.frombuffer(text, np.uint8), words.slots, words.word_bytes, ngrams, logprobs, backoffs
    )
    kept = NgramTable(ngrams[:rows].copy(), logprobs[:rows].copy(), backoffs[:rows].copy())
    return ParsedRows(kept, lines, fault, text[start:end][:40].decode(errors="replace"))


@kernel
def _is_blank(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB) | (byte == _RETURN)


@kernel
def _scan_field(text: Bytes, at: int) -> tuple[int, int]:
    """Return the end of the field that starts at `at`, and its hash key, which is never 0."""
    start = at
    key = 1
    byte = text[at]
    while byte > _SPACE or not (byte == _NEWLINE or _is_blank(byte)):
        key = key * 257 + byte
        at += 1
        byte = text[np.uint64(at)]
    return at, key if at - start <= _MAX_EXACT_BYTES else key | _SIGN_BIT


@kernel
def _fill_slots(slots: Int64s, word_bytes: Bytes, ids: Int64s) -> None:
    """Enter each line of `word_bytes` under its id."""
    start = 0
    mask = len(slots) - 1
    for word in ids:
        end, key = _scan_field(word_bytes, start)
        slot = (key * SIGNED_GOLDEN >> 32) & mask
        while slots[slot, _KEY]:
            slot = (slot + 1) & mask
        slots[slot, _KEY] = key
        slots[slot, _ID] = word
        slots[slot, _START] = start
        slots[slot, _END] = end
        start = end + 1


@kernel
def _scan_number(text: Bytes, at: int) -> tuple[int, float]:
    """Return the end and the value of the decimal number at `at`.

    If there is none, the value is NaN. Anything below LOG_ZERO, and -inf, is read as LOG_ZERO.
    """
    sign = -1.0 if text[at] == _MINUS else 1.0
    at += text[at] == _MINUS or text[at] == _PLUS
    mantissa = 0
    digits = 0
    exponent = 0
    after_point = False
    while True:
        byte = text[np.uint64(at)]
        if _ZERO <= byte <= _NINE:
            fits = mantissa < 10**17
            mantissa = mantissa * 10 + (byte - _ZERO) if fits else mantissa
            exponent += (not fits) - after_point
            digits += 1
        elif byte == _POINT and not after_point:
            after_point = True
        else:
            break
        at += 1
    if not digits:
        infinite = byte | _LOWER_CASE == _I and text[at + 1] | _LOWER_CASE == _N
        if infinite and text[at + 2] | _LOWER_CASE == _F and sign < 0:
            return _scan_field(text, at)[0], LOG_ZERO
        return at, np.nan
    if byte | _LOWER_CASE == _E:
        direction = -1 if text[at + 1] == _MINUS else 1
        power = 0
        at += 1 + (text[at + 1] == _MINUS or text[at + 1] == _PLUS)
        if not _ZERO <= text[at] <= _NINE:
            return at, np.nan
        while _ZERO <= text[at] <= _NINE:
            power = min(power * 10 + text[at] - _ZERO, 999)
            at += 1
        exponent += direction * power
    value = (
        sign * mantissa * _POWERS[min(max(exponent, -_MAX_EXPONENT), _MAX_EXPONENT) + _MAX_EXPONENT]
    )
    return at, max(value, LOG_ZERO) if value <= -LOG_ZERO else np.nan


@kernel
def _parse(
    text: Bytes,
    slots: Int64s,
    word_bytes: Bytes,
    ngrams: Int32s,
    logprobs: Float32s,
    backoffs: Float32s,
) -> tuple[int, int, int, int, int]:
    """Fill the outputs from `text`, which ends in a newline. `ngrams` has shape (rows, order).

    Column 0 of a line is its log-probability, and column order + 1 its back-off weight.

    Returns:
        The numbers of rows and of lines read, the fault, and the start and end of its field.
    """
    order = ngrams.shape[1]
    mask = len(slots) - 1
    at = rows = lines = column = 0
    while at < len(text):
        byte = text[np.uint64(at)]
        start = at
        if byte == _NEWLINE:
            if 0 < column <= order:
                return rows, lines, BAD_LENGTH, at, at
            rows = rows + (column > 0)
            lines = lines + 1
            column = 0
            at = at + 1
            continue
        if _is_blank(byte):
            at += 1
            continue
        if 0 < column <= order:
            at, key = _scan_field(text, start)
            slot = (key * SIGNED_GOLDEN >> 32) & mask
            while slots[slot, _KEY]:
                same = slots[slot, _KEY] == key
                if same and key < 0:
                    known = slots[slot, _START]
                    same = slots[slot, _END] - known == at - start
                    for offset in range(at - start):
                        same = same and word_bytes[known + offset] == text[start + offset]
                if same:
                    break
                slot = (slot + 1) & mask
            if not slots[slot, _KEY]:
                return rows, lines, UNKNOWN_WORD, start, at
            ngrams[rows, column - 1] = slots[slot, _ID]
        elif column > order + 1:
            return rows, lines, BAD_LENGTH, at, at
        else:
            at, value = _scan_number(text, start)
            if np.isnan(value) or not (text[at] == _NEWLINE or _is_blank(text[at])):
                return rows, lines, BAD_NUMBER, start, _scan_field(text, start)[0]
            if column:
                backoffs[rows] = value
            else:
                logprobs[rows] = value
                backoffs[rows] = 0
        column += 1
    return rows, lines, OK, 0, 0
