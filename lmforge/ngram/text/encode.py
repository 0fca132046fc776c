"""Turn batches of space-separated tokens into word ids.

Input: batches of records.
Output: Sentences, one for each record, in the same order.

Each batch numbers its words with a hash table of its own, so batches run in parallel. Only a
batch's distinct words become Python strings. Its numbers are then exchanged for ids.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Int32s, Int64s, kernel
from lmforge.core.batch import Batch
from lmforge.core.hashing import SIGNED_GOLDEN
from lmforge.core.threads import map_in_order, map_in_parallel, split_range
from lmforge.core.vocabulary import BOS, EOS, SPECIAL_WORDS, UNK, Vocabulary
from lmforge.ngram.text.sentences import Sentences

_SPACE = 32  # this byte and the control codes below it separate words
_SPECIALS = np.frombuffer("".join(f"{word} " for word in SPECIAL_WORDS).encode(), np.uint8)
_MAX_EXACT_BYTES = 7  # a key holds a word of this length exactly; longer words may collide
_KEY, _NUMBER = range(2)  # the columns of the hash table. The key 0 marks an empty slot


class _NumberedBatch(NamedTuple):
    """A batch as `numbers`, which index its own `words`. Sentence i stops before ends[i]."""

    words: list[str]
    numbers: Int32s
    ends: Int64s
    counts: Int64s


def encode(batches: Iterable[Batch], vocabulary: Vocabulary | None = None) -> Sentences:
    """Return a sentence for each record, over the given vocabulary or else all the text's words.

    <s> and </s> in the text are skipped, since every record gets its own.
    """
    seen: defaultdict[str, int] = defaultdict(count().__next__)  # numbered as they first appear
    numbered = bytearray()  # grows in place, and goes back to the system in one piece
    starts = [np.zeros(1, np.int64)]
    counts = [np.empty(0, np.int64)]
    for part in map_in_order(_number_batch, filter(len, batches)):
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


def _number_batch(batch: Batch) -> _NumberedBatch:
    _, offset_buffer, text_buffer = batch.text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(batch) + 1, 8 * batch.text.offset)
    body = np.frombuffer(text_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    # A first line of the special words gives them their usual ids.
    text = np.concatenate((_SPECIALS, body))
    line_ends = offsets - offsets[0] + len(_SPECIALS)
    numbers = np.empty(len(text) // 2 + 3 * len(line_ends), np.int32)
    starts = np.empty(len(line_ends) + 1, np.int64)
    word_bytes = np.empty(len(text) + len(line_ends), np.uint8)
    bits = 16
    while (length := _number_words(text, line_ends, bits, numbers, starts, word_bytes)) < 0:
        bits += 2
    words = word_bytes[: length - 1].tobytes().decode().split(" ")
    first = starts[1]  # the line of special words goes
    return _NumberedBatch(words, numbers[first : starts[-1]], starts[2:] - first, batch.counts)


@kernel
def _number_words(
    text: Bytes, line_ends: Int64s, bits: int, numbers: Int32s, starts: Int64s, word_bytes: Bytes
) -> int:
    """Number words as they first appear, with a hash table of 2**bits slots.

    Line i becomes numbers[starts[i]:starts[i + 1]], from <s> to </s>. Each new word, and a space,
    is appended to `word_bytes`. Indices are cast as `core.arrays` explains.

    Returns:
        The bytes of `word_bytes` that were filled, or -1 if the table proved too small.
    """
    table = np.zeros((1 << bits, 2), np.int64)
    word_starts = np.zeros((1 << bits) // 2 + 1, np.int64)  # where each word starts in `word_bytes`
    mask = (1 << bits) - 1
    known = written = at = 0
    for line in range(len(line_ends)):
        starts[line] = written
        numbers[written] = BOS
        written += 1
        end = line_ends[line]
        while at < end:
            first = at
            key = 0
            while at < end and text[np.uint64(at)] > _SPACE:
                key = (key << 8) + (key >> 56) * 31 + text[np.uint64(at)]
                at += 1
            length = at - first
            at += at < end  # step over the separator
            if not length:
                continue
            if length > _MAX_EXACT_BYTES:
                key |= -1 << 63  # so that it equals no exact key
            slot = (key * SIGNED_GOLDEN >> (64 - bits)) & mask
            while table[slot, _KEY]:
                if table[slot, _KEY] == key:
                    if length <= _MAX_EXACT_BYTES:
                        break
                    other = word_starts[table[slot, _NUMBER]]
                    same = 0
                    while same < length and word_bytes[other + same] == text[first + same]:
                        same += 1
                    if same == length and word_bytes[other + same] == _SPACE:
                        break
                slot = (slot + 1) & mask
            if not table[slot, _KEY]:
                if known + 1 == len(word_starts):
                    return -1
                table[slot, _KEY] = key
                table[slot, _NUMBER] = known
                for i in range(length):
                    word_bytes[word_starts[known] + i] = text[first + i]
                word_bytes[word_starts[known] + length] = _SPACE
                word_starts[known + 1] = word_starts[known] + length + 1
                known += 1
            number = table[slot, _NUMBER]
            numbers[written] = number
            written += number != BOS and number != EOS  # else the next word overwrites it
        numbers[written] = EOS
        written += 1
    starts[len(line_ends)] = written
    return int(word_starts[known])


@kernel
def _look_up(table: Int32s, numbers: Int32s, ids: Int32s) -> None:
    """Set ids[:] = table[numbers], without NumPy's copy of the indices to 64 bits."""
    for i in range(len(numbers)):
        ids[i] = table[np.uint32(numbers[i])]
