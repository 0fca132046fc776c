"""The dictionary of Han characters and words, which tools/tables/readings.py makes."""

import math
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from lmforge.core.arrays import Float64s, Int32s, Int64s
from lmforge.core.locale import Locale
from lmforge.lexicon.tables import TABLES
from lmforge.lexicon.trie import UNLISTED, Trie, allocate_slots, insert_words, segment
from lmforge.tokenize.word_model import to_code_points

Pronunciation = tuple[str, ...]
Pronunciations = Mapping[Pronunciation, float]  # probabilities, the likeliest first

WORD_PENALTY = 2.0  # in nats: a listed word says more about a reading than its characters do
_COLUMNS = pa.schema(
    {"word": pa.string(), "count": pa.int64(), "class": pa.string(), "readings": pa.string()}
)


class Row(NamedTuple):
    """A word of the dictionary, with its readings as `format_readings` writes them."""

    word: str
    occurrences: int
    word_class: str
    readings: str


class PackedRows(NamedTuple):
    """A dictionary's readings and word classes as flat arrays, for kernels.

    A *sound* is one character's share of a reading: a syllable or, rarely, several. What is indexed
    by row has a last element for `UNLISTED`, which has no class and no readings.

    Attributes:
        classes: For each row, the hash of its word class, or 0.
        first_readings: For each row, the index of its likeliest reading.
        num_readings: For each row, how many readings it has.
        probabilities: For each reading, its probability given the word.
        first_sounds: For each reading, where it starts in `sounds`.
        sounds: The characters' sounds, as indices in `Dictionary.sounds`.
        sound_hashes: For each of those, a hash that is the same in any dictionary.
    """

    classes: Int64s
    first_readings: Int32s
    num_readings: Int32s
    probabilities: Float64s
    first_sounds: Int32s
    sounds: Int32s
    sound_hashes: Int64s


def rank_pronunciations(weights: Pronunciations) -> Pronunciations:
    """Return the weights normalised to probabilities, likeliest first. Ties keep their order."""
    if len(weights) == 1:
        return dict.fromkeys(weights, 1.0)
    total = sum(weights.values())
    order = sorted(weights, key=lambda reading: -weights[reading])
    return {reading: weights[reading] / total for reading in order}


def blend(first: Pronunciations, second: Pronunciations, share: float) -> Pronunciations:
    """Return the linear interpolation of two distributions over readings, likeliest first.

    Args:
        first: A distribution. If either is empty, the other has all the probability.
        second: Another.
        share: The weight of `second`, from 0 to 1.
    """
    readings = {**first, **second}
    return rank_pronunciations(
        {r: (1 - share) * first.get(r, 0) + share * second.get(r, 0) for r in readings}
    )


def format_readings(readings: Pronunciations) -> str:
    """Return readings as a cell of the dictionary: `ce1:0.99|geoi1:0.01`, or a lone `siu1`."""
    if len(readings) == 1:
        return " ".join(next(iter(readings)))
    return "|".join(f"{' '.join(units)}:{p:.3g}" for units, p in readings.items())


class Dictionary:
    """A pronouncing dictionary of Han characters and words, with unigram counts.

    A word has one syllable for each character. It may have no readings: it then only helps to
    segment the text around it.

    Attributes:
        words: The word in each row.
        lengths: Their lengths.
        total: The sum of all words' counts.
        sounds: The distinct sounds that characters have, alone or in words.
        packed: The rows, for kernels.
    """

    def __init__(self, table: pa.Table) -> None:
        self._table = table.combine_chunks()
        self.words: list[str] = table["word"].to_pylist()
        self._counts = _to_numpy(table["count"])
        self.lengths = _to_numpy(pc.utf8_length(table["word"]))
        self.total = int(self._counts.sum())
        self.sounds, self.packed = _pack_rows(table)
        self._parsed: dict[str, Pronunciations] = {}

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Self:
        """Return a dictionary of these rows, whose words must be distinct."""
        return cls(_tabulate(rows))

    def replace_rows(self, rows: Iterable[Row]) -> "Dictionary":
        """Return a dictionary with these rows, added or in place of those of the same words."""
        new = _tabulate(rows)
        kept = self._table.filter(pc.invert(pc.is_in(self._table["word"], new["word"])))
        return Dictionary(pa.concat_tables([kept, new]))

    @cached_property
    def rows(self) -> dict[str, Row]:
        """Each word's row."""
        columns = (column.to_pylist() for column in self._table.columns)
        return dict(zip(self.words, map(Row, *columns), strict=True))

    @cached_property
    def row_numbers(self) -> dict[str, int]:
        """The number of each word's row."""
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached_property
    def trie(self) -> Trie:
        """The words and their costs, for kernels."""
        keys = allocate_slots(len(self._codes))
        costs = math.log(self.total or 1) + WORD_PENALTY - np.log(np.append(self._counts, 1))
        trie = Trie(keys, np.full(len(keys), UNLISTED, np.int32), costs)
        insert_words(trie, self._codes, self.lengths)
        return trie

    @cached_property
    def characters(self) -> frozenset[str]:
        """The characters that have a reading."""
        rows = np.flatnonzero((self.lengths == 1) & (self.packed.num_readings[:-1] > 0))
        return frozenset(map(self.words.__getitem__, rows.tolist()))

    @cached_property
    def character_counts(self) -> Counter[str]:
        """Each character's count, summed over the words that hold it."""
        counts = np.bincount(self._codes, np.repeat(self._counts, self.lengths)).astype(np.int64)
        return Counter({chr(code): int(counts[code]) for code in np.flatnonzero(counts).tolist()})

    def get_row(self, word: str) -> Row:
        """Return a word's row. An unlisted word has a count of 0, no class and no readings."""
        if word not in self.row_numbers:
            return Row(word, 0, "", "")
        return Row(*(column[self.row_numbers[word]].as_py() for column in self._table.columns))

    def readings(self, word: str) -> Pronunciations:
        """Return the word's readings, likeliest first; none if it is not listed."""
        row = self.row_numbers.get(word)
        if row is None:
            return {}
        cell = self._cells[row]  # 30,000 characters have only 4,000 different ones
        if cell not in self._parsed:
            self._parsed[cell] = rank_pronunciations(self._unpack_readings(word))
        return self._parsed[cell]

    def segment(self, text: str) -> list[str]:
        """Return the text's likeliest words. Any other character stands alone."""
        ends = dict.fromkeys(segment(to_code_points(text), self.trie).ends.tolist())
        return [text[start:end] for start, end in pairwise([0, *ends])]

    def compute_cost(self, text: str) -> float:
        """Return the cost of a text's likeliest segmentation, in nats."""
        return segment(to_code_points(text), self.trie).cost

    @cached_property
    def _cells(self) -> list[str]:
        """Each row's readings, as they are written."""
        return list(self._table["readings"].to_pylist())

    @cached_property
    def _codes(self) -> Int32s:
        """The code points of all the words, one word after another."""
        return to_code_points("".join(self.words))

    def _unpack_readings(self, word: str) -> Pronunciations:
        packed = self.packed
        row = self.row_numbers[word]
        first = packed.first_readings.item(row)
        readings = {}
        for index in range(first, first + packed.num_readings.item(row)):
            start = packed.first_sounds.item(index)
            reading: Pronunciation = ()
            for offset in range(len(word)):
                reading += self.sounds[packed.sounds.item(start + offset)]
            readings[reading] = packed.probabilities.item(index)
        return readings


def _tabulate(rows: Iterable[Row]) -> pa.Table:
    columns = list(zip(*rows, strict=True)) or [()] * len(_COLUMNS)
    return pa.table(columns, schema=_COLUMNS)


def _to_numpy(column: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """Return a copy of a column of numbers. Arrow's own conversion would import pandas."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return np.from_dlpack(array).copy()


def _pack_rows(table: pa.Table) -> tuple[list[Pronunciation], PackedRows]:
    """Return the distinct sounds of a dictionary's table, and its rows as flat arrays."""
    cells = table["readings"]
    # A character's own reading is one sound, even if it has two syllables (卅).
    is_character = pc.match_like(table["word"], "_")
    cells = pc.if_else(is_character, pc.replace_substring(cells, " ", "+"), cells).combine_chunks()
    by_row = pc.split_pattern(cells, "|")
    first_readings = _to_numpy(by_row.offsets)
    num_readings = np.diff(first_readings) * (_to_numpy(pc.binary_length(cells)) > 0)

    fields = pc.split_pattern(by_row.flatten(), ":")
    probabilities = np.ones(len(fields))
    written = pc.list_slice(fields, 1).flatten().cast(pa.float64())
    probabilities[_to_numpy(fields.value_lengths()) > 1] = _to_numpy(written)

    by_reading = pc.split_pattern(pc.list_slice(fields, 0, 1).flatten(), " ")
    sounds = by_reading.flatten().dictionary_encode()
    classes = table["class"].combine_chunks().dictionary_encode()
    packed = PackedRows(
        np.append(_hash_names(classes.dictionary)[_to_numpy(classes.indices)], 0),
        first_readings,
        np.append(num_readings, np.int32(0)),
        probabilities,
        _to_numpy(by_reading.offsets),
        _to_numpy(sounds.indices),
        _hash_names(sounds.dictionary),
    )
    return [tuple(name.split("+")) for name in sounds.dictionary.to_pylist()], packed


def _hash_names(names: pa.StringArray) -> Int64s:
    """Return a hash of each name, which is 0 for the empty string."""
    return np.array([zlib.crc32(name.encode()) for name in names.to_pylist()], np.int64)


@cache
def load_dictionary(locale: Locale) -> Dictionary:
    """Return the locale's shipped dictionary, which is loaded once."""
    if not locale.romanization:
        return Dictionary.of([])
    compressed = (TABLES / f"{locale.romanization}_words.tsv.gz").read_bytes()
    table = csv.read_csv(
        pa.input_stream(pa.py_buffer(compressed), "gzip"),
        csv.ReadOptions(use_threads=False, skip_rows=1, column_names=_COLUMNS.names),
        csv.ParseOptions(delimiter="\t"),
        csv.ConvertOptions(column_types=_COLUMNS),
    )
    return Dictionary(table)
