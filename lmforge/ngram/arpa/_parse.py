"""The n-gram rows of an ARPA file, from bytes to word ids and numbers."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Float32s, Int32s, Int64s, kernel
from lmforge.ngram.assemble import NgramTable
from lmforge.ngram.model import LOG_ZERO

OK, BAD_NUMBER, UNKNOWN_WORD, BAD_LENGTH = range(4)

_NEWLINE, _SPACE, _TAB, _RETURN, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E, _I, _N, _F = (
    b"\n \t\r+-.09einf"
)
_LOWER_CASE = 0x20
_SHORT_WORD = 6  # up to this many bytes, a word's key is the word itself
_SIGN_BIT = -(1 << 63)  # marks the keys of longer words, which may collide
_POWERS = 10.0 ** np.arange(-60, 61)
_SCRAMBLE = 0x9E3779B97F4A7C15 - (1 << 64)


class WordTable(NamedTuple):
    """An open-addressed hash table. A slot holds (key, word id, start, end) of `spellings`."""

    slots: Int64s
    spellings: Bytes


class ParsedRows(NamedTuple):
    """The rows before the first fault, the whole lines that they took, and the field at fault."""

    table: NgramTable
    lines: int
    fault: int
    field: str


def make_word_table(ids: Mapping[bytes, int]) -> WordTable:
    spellings = np.frombuffer(b"".join(word + b"\n" for word in ids), np.uint8)
    slots = np.zeros((2 << len(ids).bit_length(), 4), np.int64)
    _fill_slots(slots, spellings, np.fromiter(ids.values(), np.int64, len(ids)))
    return WordTable(slots, spellings)


def parse_rows(text: bytes, order: int, words: WordTable) -> ParsedRows:
    """Parse whole lines, each a log-probability, `order` words and perhaps a back-off weight."""
    room = len(text) // (2 * order + 2) + 1
    ngrams = np.empty((room, order), np.int32)
    logprobs, backoffs = np.empty(room, np.float32), np.empty(room, np.float32)
    rows, lines, fault, start, end = _parse(
        np.frombuffer(text, np.uint8), words.slots, words.spellings, ngrams, logprobs, backoffs
    )
    kept = NgramTable(ngrams[:rows].copy(), logprobs[:rows].copy(), backoffs[:rows].copy())
    return ParsedRows(kept, lines, fault, text[start:end][:40].decode(errors="replace"))


@kernel
def _is_blank(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB) | (byte == _RETURN)


@kernel
def _field(text: Bytes, at: int) -> tuple[int, int]:
    """The end of the field that starts at `at`, and its hash key, which is never 0."""
    start, key, byte = at, 1, text[at]
    while byte > _SPACE or not (byte == _NEWLINE or _is_blank(byte)):
        key = key * 257 + byte
        at += 1
        byte = text[np.uint64(at)]
    return at, key if at - start <= _SHORT_WORD else key | _SIGN_BIT


@kernel
def _fill_slots(slots: Int64s, spellings: Bytes, ids: Int64s) -> None:
    """Enter each line of `spellings` under its id. `slots` has shape (a power of two, 4)."""
    start, mask = 0, len(slots) - 1
    for word in ids:
        end, key = _field(spellings, start)
        slot = (key * _SCRAMBLE >> 32) & mask
        while slots[slot, 0]:
            slot = (slot + 1) & mask
        slots[slot, 0], slots[slot, 1], slots[slot, 2], slots[slot, 3] = key, word, start, end
        start = end + 1


@kernel
def _number(text: Bytes, at: int) -> tuple[int, float]:
    """The end and the value of the decimal number that starts at `at`, or NaN if none does."""
    sign = -1.0 if text[at] == _MINUS else 1.0
    at += text[at] == _MINUS or text[at] == _PLUS
    mantissa, digits, exponent, after_point = 0, 0, 0, False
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
            return _field(text, at)[0], LOG_ZERO
        return at, np.nan
    if byte | _LOWER_CASE == _E:
        direction, power = -1 if text[at + 1] == _MINUS else 1, 0
        at += 1 + (text[at + 1] == _MINUS or text[at + 1] == _PLUS)
        if not _ZERO <= text[at] <= _NINE:
            return at, np.nan
        while _ZERO <= text[at] <= _NINE:
            power = min(power * 10 + text[at] - _ZERO, 999)
            at += 1
        exponent += direction * power
    value = sign * mantissa * _POWERS[min(max(exponent, -60), 60) + 60]
    return at, max(value, LOG_ZERO) if value <= -LOG_ZERO else np.nan


@kernel
def _parse(
    text: Bytes,
    slots: Int64s,
    spellings: Bytes,
    ngrams: Int32s,
    logprobs: Float32s,
    backoffs: Float32s,
) -> tuple[int, int, int, int, int]:
    """Fill the outputs from `text`, which ends in a newline. `ngrams` has shape (rows, order).

    Returns the numbers of rows and of lines read, the fault, and the start and end of its field.
    """
    order, mask = ngrams.shape[1], len(slots) - 1
    at = rows = lines = column = 0
    while at < len(text):
        byte, start = text[np.uint64(at)], at
        if byte == _NEWLINE:
            if 0 < column <= order:
                return rows, lines, BAD_LENGTH, at, at
            rows, lines, column, at = rows + (column > 0), lines + 1, 0, at + 1
            continue
        if _is_blank(byte):
            at += 1
            continue
        if 0 < column <= order:
            at, key = _field(text, start)
            slot = (key * _SCRAMBLE >> 32) & mask
            while slots[slot, 0]:
                same = slots[slot, 0] == key
                if same and key < 0:
                    known = slots[slot, 2]
                    same = slots[slot, 3] - known == at - start
                    for offset in range(at - start):
                        same = same and spellings[known + offset] == text[start + offset]
                if same:
                    break
                slot = (slot + 1) & mask
            if not slots[slot, 0]:
                return rows, lines, UNKNOWN_WORD, start, at
            ngrams[rows, column - 1] = slots[slot, 1]
        elif column > order + 1:
            return rows, lines, BAD_LENGTH, at, at
        else:
            at, value = _number(text, start)
            if np.isnan(value) or not (text[at] == _NEWLINE or _is_blank(text[at])):
                return rows, lines, BAD_NUMBER, start, _field(text, start)[0]
            if column:
                backoffs[rows] = value
            else:
                logprobs[rows], backoffs[rows] = value, 0
        column += 1
    return rows, lines, OK, 0, 0
