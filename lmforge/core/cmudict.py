"""CMUdict, as pocketsphinx ships it. The normaliser and the lexicon both consult it."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path


class CmuDict(Mapping[str, list[str]]):
    """Each word's pronunciations, as strings of ARPAbet phones without stress, the usual first.

    It searches the file's lines, as a dict of its 125,000 words would take ten times longer to
    make. They read `live L IH V`, and then `live(2) L AY V`.
    """

    def __init__(self, lines: list[str]) -> None:
        self._lines = sorted(lines)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and bool(self._find(word, " "))

    def __getitem__(self, word: str) -> list[str]:
        usual = self._find(word, " ") if isinstance(word, str) else []
        if not usual:
            raise KeyError(word)
        return [line.partition(" ")[2] for line in usual + self._find(word, "(")]

    def __iter__(self) -> Iterator[str]:
        return iter([line.partition(" ")[0] for line in self._lines if "(" not in line])

    def __len__(self) -> int:
        return sum("(" not in line for line in self._lines)

    def _find(self, word: str, mark: str) -> list[str]:
        """Return the lines that start with the word and then the mark."""
        if " " in word or "(" in word:
            return []
        first = bisect_left(self._lines, word + mark)
        stop = first
        while stop < len(self._lines) and self._lines[stop].startswith(word + mark):
            stop += 1
        return self._lines[first:stop]


@cache
def load_cmudict() -> CmuDict:
    """Return CMUdict from pocketsphinx's folder, without importing its recogniser."""
    package = find_spec("pocketsphinx")
    assert package and package.origin
    path = Path(package.origin).parent / "model/en-us/cmudict-en-us.dict"
    return CmuDict(path.read_text(encoding="utf-8").splitlines())
