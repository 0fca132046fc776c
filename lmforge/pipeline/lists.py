"""A recipe's lists of phrases: new names to put in, and terms to keep out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lmforge.core.batch import ONE
from lmforge.core.drops import Dropped
from lmforge.core.errors import UserError, located
from lmforge.corpus.files import read_rows
from lmforge.lexicon.entries import parse_entry
from lmforge.lexicon.lexicon import Entry
from lmforge.normalize.blocklist import Blocklist
from lmforge.normalize.normalizer import Normalizer

MAX_NAMES = 100_000
MAX_BOOST = 1000
_HEADINGS = {"name", "names", "phrase", "phrases", "boost", "reading"}
_NUMBER = re.compile(r"[-+]?[\d.,]+")


@dataclass(frozen=True)
class Names:
    """Phrases in spoken form with their fixed-point boosts, and the readings given for them."""

    boosts: tuple[tuple[str, int], ...] = ()
    entries: tuple[Entry, ...] = ()

    def __add__(self, other: "Names") -> "Names":
        return Names(self.boosts + other.boosts, self.entries + other.entries)


def read_names(path: str, encoding: str, normalizer: Normalizer) -> Names:
    """Rows of a phrase, then optionally its boost and its reading, in either order."""
    boosts: dict[str, int] = {}
    entries = []
    for line, (phrase, *rest) in read_rows(path, encoding):
        if not boosts and {cell.lower() for cell in (phrase, *rest)} <= _HEADINGS:
            continue
        try:
            if len(boosts) == MAX_NAMES:
                raise UserError(f"a list may have {MAX_NAMES:,} names; give more as a `path`")
            if isinstance(spoken := normalizer.spoken(phrase), Dropped):
                raise UserError(f"this name cannot be used ({spoken.reason}); mend or remove it")
            boost, reading = _boost_and_reading(rest)
            if reading:
                # The reading is of the words as typed, unless they hold a number to be read out.
                words = spoken if any(map(str.isdigit, phrase)) else phrase
                entries.append(parse_entry(words, reading, normalizer.locale))
                spoken = entries[-1].word
            boosts[spoken] = max(boosts.get(spoken, 0), boost)
        except UserError as error:
            raise located(str(error), path, line) from None
    if not boosts:
        raise located("there are no names in it; write one on each line", path)
    return Names(tuple(sorted(boosts.items())), tuple(entries))


def _boost_and_reading(cells: Sequence[str]) -> tuple[int, str]:
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    reading = " ".join(cell for cell in cells if cell not in numbers).strip()
    try:
        [boost] = map(float, numbers or ["1"])
    except ValueError:
        boost = 0
    if not 1 / MAX_BOOST <= boost <= MAX_BOOST:
        raise UserError(f"a name has one boost, from {1 / MAX_BOOST} to {MAX_BOOST}, such as 2.5")
    return round(boost * ONE), reading


def read_blocklist(path: str, normalizer: Normalizer) -> Blocklist:
    """A term on each line. It blocks however it is written or said, and in either script."""
    terms = [normalizer.written(cells[0]) for _, cells in read_rows(path)]
    said = [spoken for term in terms if isinstance(spoken := normalizer.spoken(term), str)]
    return Blocklist.of([*terms, *said])
