"""Turn batches of space-separated tokens into word ids.

Input: batches of records.
Output: Sentences, one for each record, in the same order.

Each batch numbers its words with a hash table of its own, so batches run in parallel. The batches'
lists of words are then numbered in the same way, so a word becomes a Python string only once.
"""

import mmap
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Int32s, Int64s, kernel
from lmforge.core.batch import Batch
from lmforge.core.hashing import SIGNED_GOLDEN
from lmforge.core.threads import map_in_order, map_in_parallel
from lmforge.core.vocabulary import BOS, EOS, SPECIAL_WORDS, UNK, Vocabulary
from lmforge.ngram.text.sentences import Sentences

_SPACE = 32  # this byte and the control codes below it separate words
_SPECIALS = np.frombuffer("".join(f"{word} " for word in SPECIAL_WORDS).encode(), np.uint8)
_SPECIAL_IDS = np.arange(len(SPECIAL_WORDS), dtype=np.int32)
_MAX_EXACT_BYTES = 7  # a key holds a word of this length exactly; longer words may collide
_KEY, _NUMBER = range(2)  # the columns of the hash table. The key 0 marks an empty slot


class _NumberedText(NamedTuple):
    """Lines as numbers of words.

    Attributes:
        words: The text's own words, each with a space after it. They are numbered in this order,
            after the special words.
        numbers: Every line, from its <s> to its </s>.
        starts: Line i is numbers[starts[i]:starts[i + 1]].
    """

    words: bytes
    numbers: Int32s
    starts: Int64s


def encode(batches: Iterable[Batch], vocabulary: Vocabulary | None = None) -> Sentences:
    """Return a sentence for each record, over the given vocabulary or else all the text's words.

    <s> and </s> in the text are skipped, since every record gets its own.
    """
    parts = []
    counts = [np.empty(0, np.int64)]
    for part, batch_counts in map_in_order(_number_batch, filter(len, batches)):
        parts.append(part)
        counts.append(batch_counts)
    word_lists = np.frombuffer(b"".join(part.words for part in parts), np.uint8)
    listed = _number_lines(word_lists, np.cumsum([0, *(len(part.words) for part in parts)]))
    words = [*SPECIAL_WORDS, *listed.words.decode().split(" ")[:-1]]
    if vocabulary is None:
        vocabulary = Vocabulary.of(words)
    known = vocabulary.ids
    listed_ids = np.array([known.get(word, UNK) for word in words], np.int32)[listed.numbers]

    offsets = np.cumsum([0, *(len(part.numbers) for part in parts)])
    starts = [part.starts[:-1] + offset for part, offset in zip(parts, offsets, strict=False)]
    ids = np.empty(offsets[-1], np.int32)
    waiting = dict(enumerate(part.numbers for part in parts))  # each is freed once it is used
    parts.clear()

    def fill(index: int) -> None:
        line = listed_ids[listed.starts[index] : listed.starts[index + 1]]
        table = np.concatenate((_SPECIAL_IDS, line[1:-1]))
        _look_up(table, waiting.pop(index), ids[offsets[index] : offsets[index + 1]])

    map_in_parallel(fill, range(len(waiting)))
    starts.append(offsets[-1:])
    return Sentences(vocabulary, ids, np.concatenate(starts), np.concatenate(counts))


def group_batches(batches: Iterable[Batch], max_bytes: int) -> Iterator[list[Batch]]:
    """Yield the records in groups of at most `max_bytes`, or of one record that is longer."""
    group: list[Batch] = []
    room = max_bytes
    for batch in batches:
        # A line break counts as a byte, so that even empty records fill a group.
        offsets = _get_offsets(batch) + np.arange(len(batch) + 1)
        start = 0
        while start < len(batch):
            fitting = int(np.searchsorted(offsets, offsets[start] + room, side="right")) - 1
            stop = max(fitting, start if group else start + 1)
            if stop > start:
                group.append(Batch(batch.text[start:stop], batch.counts[start:stop]))
                room -= int(offsets[stop] - offsets[start])
            if stop < len(batch):
                yield group
                group = []
                room = max_bytes
            start = stop
    if group:
        yield group


def _get_offsets(batch: Batch) -> Int64s:
    """Return where each record starts in the batch's buffer of text, and then the end."""
    return np.frombuffer(batch.text.buffers()[1], np.int64, len(batch) + 1, 8 * batch.text.offset)


def _number_batch(batch: Batch) -> tuple[_NumberedText, Int64s]:
    text = np.frombuffer(batch.text.buffers()[2] or b"", np.uint8)
    return _number_lines(text, _get_offsets(batch)), batch.counts


def _number_lines(buffer: Bytes, offsets: Int64s) -> _NumberedText:
    """Number the words of some lines, where line i is buffer[offsets[i]:offsets[i + 1]]."""
    # A first line of the special words gives them their usual ids.
    text = np.concatenate((_SPECIALS, buffer[offsets[0] : offsets[-1]]))
    line_ends = offsets - offsets[0] + len(_SPECIALS)
    # Mapped, since malloc would keep the memory of a large text's many small parts.
    capacity = len(text) // 2 + 3 * len(line_ends)
    numbers = np.frombuffer(mmap.mmap(-1, 4 * capacity, access=mmap.ACCESS_COPY), np.int32)
    starts = np.empty(len(line_ends) + 1, np.int64)
    word_bytes = np.empty(len(text) + len(line_ends), np.uint8)
    bits = 16
    while (length := _number_words(text, line_ends, bits, numbers, starts, word_bytes)) < 0:
        bits += 2
    first = starts[1]  # the line of special words goes
    words = word_bytes[len(_SPECIALS) : length].tobytes()
    return _NumberedText(words, numbers[first : starts[-1]], starts[1:] - first)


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
