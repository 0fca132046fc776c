"""The pieces that every grammar is made of."""

from typing import NamedTuple

import pynini
from pynini import Fst, cross, union
from pynini.lib import byte
from pynini.lib.pynutil import add_weight, delete, insert

from lmforge.grammars.tables import RARELY, SOMETIMES, alternatives, rows

DIGIT = union(*"0123456789").optimize()
NONZERO = union(*"123456789").optimize()
ANYTHING = byte.BYTE.star.optimize()

INTEGER = (NONZERO + DIGIT.star | "0").optimize()
PADDED = ("0" + DIGIT.plus).optimize()  # 007 is a code, not seven
ROUND = (NONZERO + DIGIT.ques + "00" + pynini.accep("0").star).optimize()  # 300, 4500, 20000

UNGROUP = (DIGIT.plus + (delete(union(",", " ")) + DIGIT**3).star).optimize()  # 1,280 and 2 000
UNPAD = (delete("0").ques + INTEGER).optimize()  # the 05 of a date or an hour


class Rule(NamedTuple):
    """How a class of span is said.

    A transducer cannot swap parts of unbounded length, as 1/3 → 三分之一 needs. So the span's
    fields are first laid out in spoken order, and the transducer reads that.
    """

    transducer: Fst
    layout: str = "{text}"


def sometimes(reading: Fst) -> Fst:
    return add_weight(reading, SOMETIMES)


def rarely(reading: Fst) -> Fst:
    return add_weight(reading, RARELY)


def other_than(some: Fst | str, among: Fst = ANYTHING) -> Fst:
    return (among - union(some).optimize()).optimize()


def between(low: int, high: int) -> Fst:
    return union(*map(str, range(low, high + 1))).optimize()


def rewrite(change: Fst, left: Fst | str = "", right: Fst | str = "") -> Fst:
    """Make the change wherever it stands between `left` and `right`."""
    return pynini.cdrewrite(change, left, right, ANYTHING)


def table(name: str, column: str) -> Fst:
    """A word list, from its written forms to one column. Spare spaces are tidied away later."""
    entries = (
        add_weight(cross(pynini.escape(written), pynini.escape(f" {spoken} ")), cost)
        for row in rows(name)
        for written in row["written"].split()
        for spoken, cost in alternatives(row[column])
    )
    return union(*entries).optimize()


def say(phrase: str, language: str) -> Fst:
    """Insert a phrase of lists/phrases.tsv."""
    return (insert(phrase) @ table("phrases", language)).optimize()


def ranged(number: Fst, language: str) -> Fst:
    """3-5 or 3~5, where both ends share what follows."""
    return number + delete(union(*"-~")) + say("to", language) + number


def roman() -> Fst:
    """XIV → 14, up to 39. Larger ones are more often words or sizes: MIX, CD, XL."""
    units = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
    return pynini.string_map(("X" * (n // 10) + units[n % 10], str(n)) for n in range(1, 40))
