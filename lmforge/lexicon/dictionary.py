"""The shipped dictionary of Han characters and words, made by training/readings.py."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property

from lmforge.core.locale import Locale
from lmforge.lexicon.tables import table

Reading = tuple[str, ...]
Readings = Mapping[Reading, float]  # probabilities, the likeliest first


class Dictionary:
    """From rows of a word, its count, its word class, and readings like `ce1:0.99|geoi1:0.01`.

    A word may have no readings: it then only helps to find the words around it.
    """

    def __init__(self, rows: Iterable[Sequence[str]]) -> None:
        self.rows = {row[0]: row for row in rows}
        self._parsed: dict[str, Readings] = {}

    @cached_property
    def characters(self) -> frozenset[str]:
        return frozenset(word for word, row in self.rows.items() if len(word) == 1 and row[3])

    def word_class(self, word: str) -> str:
        return self.rows[word][2] if word in self.rows else ""

    def readings(self, word: str) -> Readings:
        if word not in self._parsed:
            if word not in self.rows:
                return {}
            cells = (cell.partition(":") for cell in self.rows[word][3].split("|") if cell)
            self._parsed[word] = {tuple(units.split()): float(p or 1) for units, _, p in cells}
        return self._parsed[word]


@cache
def dictionary(locale: Locale) -> Dictionary:
    return Dictionary(table(f"{locale.romanisation}_words.tsv.gz"))
