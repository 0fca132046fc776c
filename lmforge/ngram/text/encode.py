"""Batches of space-separated tokens to Sentences.

Each batch is numbered by a hash table of its own, so batches run in parallel. Their few distinct
words then become Python strings, and the numbers are exchanged for the vocabulary's ids.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Int32s, Int64s, kernel
from lmforge.core.batch import Batch
from lmforge.core.threads import map_in_order, map_in_parallel, split_range
from lmforge.core.vocabulary import BOS, EOS, SPECIAL_WORDS, UNK, Vocabulary
from lmforge.ngram.text.sentences import Sentences

_SPACE = 32  # this byte and the control codes below it separate words
_SPECIALS = np.frombuffer("".join(f"{word} " for word in SPECIAL_WORDS).encode(), np.uint8)
_GOLDEN = -0x61C8864680B583EB  # 2**64 over the golden ratio, which spreads keys over a table
_SHORT = 7  # bytes of a word that its key holds exactly


class _Numbered(NamedTuple):
    words: list[str]
    numbers: Int32s
    ends: Int64s
    counts: Int64s


def encode(batches: Iterable[Batch], vocabulary: Vocabulary | None = None) -> Sentences:
    """A sentence for each record, over the given vocabulary or else over all the text's words.

    Sentence marks in the text are skipped, since every record gets its own.
    """
    seen: defaultdict[str, int] = defaultdict(count().__next__)  # numbered as they first appear
    numbered = bytearray()  # grows in place, and goes back to the system in one piece
    starts, counts = [np.zeros(1, np.int64)], [np.empty(0, np.int64)]
    for part in map_in_order(_number, filter(len, batches)):
        table = np.fromiter(map(seen.__getitem__, part.words), np.int32, len(part.words))
        _look_up(table, part.numbers, part.numbers)
        numbered += part.numbers.data
        starts.append(part.ends + starts[-1][-1])
        counts.append(part.counts)

    if vocabulary is None:
        vocabulary = Vocabulary.of(seen)
    table = np.array([vocabulary.ids.get(word, UNK) for word in seen], np.int32)
    numbers = np.frombuffer(numbered, np.int32)
    ids = np.empty_like(numbers)
    parts = (slice(*span) for span in split_range(len(ids)))
    map_in_parallel(lambda part: _look_up(table, numbers[part], ids[part]), parts)
    return Sentences(vocabulary, ids, np.concatenate(starts), np.concatenate(counts))


def _number(batch: Batch) -> _Numbered:
    _, offset_buffer, text_buffer = batch.text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(batch) + 1, 8 * batch.text.offset)
    body = np.frombuffer(text_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    # A first line of the special words gives them their usual ids.
    text = np.concatenate((_SPECIALS, body))
    line_ends = offsets - offsets[0] + len(_SPECIALS)
    numbers = np.empty(len(text) // 2 + 3 * len(line_ends), np.int32)
    starts = np.empty(len(line_ends) + 1, np.int64)
    spelling = np.empty(len(text) + len(line_ends), np.uint8)
    bits = 16
    while (spelled := _number_words(text, line_ends, bits, numbers, starts, spelling)) < 0:
        bits += 2
    words = spelling[: spelled - 1].tobytes().decode().split(" ")
    return _Numbered(words, numbers[starts[1] : starts[-1]], starts[2:] - starts[1], batch.counts)


@kernel
def _number_words(
    text: Bytes, line_ends: Int64s, bits: int, numbers: Int32s, starts: Int64s, spelling: Bytes
) -> int:
    """Number words as they first appear, with a hash table of 2**bits slots.

    Line i becomes numbers[starts[i]:starts[i + 1]], from <s> to </s>. `spelling` gets each new word
    and a space. Returns its length, or -1 if the table proved too small.
    """
    table = np.zeros((1 << bits, 2), np.int64)  # a word's key, then its number
    spelled = np.zeros((1 << bits) // 2 + 1, np.int64)  # where each word starts in `spelling`
    mask = (1 << bits) - 1
    known = written = at = 0
    for line in range(len(line_ends)):
        starts[line] = written
        numbers[written] = BOS
        written += 1
        end = line_ends[line]
        while at < end:
            first, key = at, 0
            while at < end and text[np.uint64(at)] > _SPACE:
                key = (key << 8) + (key >> 56) * 31 + text[np.uint64(at)]
                at += 1
            length = at - first
            at += at < end
            if not length:
                continue
            if length > _SHORT:
                key |= -1 << 63
            slot = (key * _GOLDEN >> (64 - bits)) & mask
            while table[slot, 0]:
                if table[slot, 0] == key:
                    if length <= _SHORT:
                        break
                    other = spelled[table[slot, 1]]
                    same = 0
                    while same < length and spelling[other + same] == text[first + same]:
                        same += 1
                    if same == length and spelling[other + same] == _SPACE:
                        break
                slot = (slot + 1) & mask
            if not table[slot, 0]:
                if known + 1 == len(spelled):
                    return -1
                table[slot, 0], table[slot, 1] = key, known
                for i in range(length):
                    spelling[spelled[known] + i] = text[first + i]
                spelling[spelled[known] + length] = _SPACE
                spelled[known + 1] = spelled[known] + length + 1
                known += 1
            number = table[slot, 1]
            numbers[written] = number
            written += number != BOS and number != EOS
        numbers[written] = EOS
        written += 1
    starts[len(line_ends)] = written
    return int(spelled[known])


@kernel
def _look_up(table: Int32s, numbers: Int32s, ids: Int32s) -> None:
    """ids[:] = table[numbers], without NumPy's copy of the indices to 64 bits."""
    for i in range(len(numbers)):
        ids[i] = table[np.uint32(numbers[i])]
