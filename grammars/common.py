"""Acceptors, transducers and helpers that every grammar uses."""

from contextvars import ContextVar
from typing import NamedTuple

import pynini
from pynini import Fst, cross, union
from pynini.lib import byte
from pynini.lib.pynutil import add_weight, delete, insert

from lmforge.grammars.tables import RARELY, SOMETIMES, Additions, list_alternatives, read_list

# The user's additions to the grammar that is being compiled. A function that reads one of these
# lists must therefore not be cached.
ADDITIONS: ContextVar[Additions] = ContextVar("additions", default=())
EXTENSIBLE_LISTS = ("units", "currencies")

DIGIT = union(*"0123456789").optimize()
NONZERO = union(*"123456789").optimize()
ANYTHING = byte.BYTE.star.optimize()

INTEGER = (NONZERO + DIGIT.star | "0").optimize()
PADDED = ("0" + DIGIT.plus).optimize()  # 007 is a code, not seven
ROUND = (NONZERO + DIGIT.ques + "00" + pynini.accep("0").star).optimize()  # 300, 4500, 20000

UNGROUP = (DIGIT.plus + (delete(union(",", " ")) + DIGIT**3).star).optimize()  # 1,280 and 2 000
UNPAD = (delete("0").ques + INTEGER).optimize()  # the 05 of a date or an hour


class ClassGrammar(NamedTuple):
    """The verbaliser of one semiotic class.

    A transducer cannot swap parts of unbounded length, as 1/3 → 三分之一 needs. So the span's
    fields are first laid out in spoken order, and the transducer reads that.

    Attributes:
        transducer: Maps the laid-out fields to weighted spoken forms.
        layout: A format string over the span's `text` and its named fields.
    """

    transducer: Fst
    layout: str = "{text}"


def sometimes(reading: Fst) -> Fst:
    """Return the transducer with the cost of a reading that is said about a quarter of the time."""
    return add_weight(reading, SOMETIMES)


def rarely(reading: Fst) -> Fst:
    """Return the transducer with the cost of a reading that is said about a twelfth of the time."""
    return add_weight(reading, RARELY)


def other_than(excluded: Fst | str, among: Fst = ANYTHING) -> Fst:
    """Return an acceptor of the strings in `among` that are not in `excluded`."""
    return (among - union(excluded).optimize()).optimize()


def between(low: int, high: int) -> Fst:
    """Return an acceptor of the integers from `low` to `high`, inclusive."""
    return union(*map(str, range(low, high + 1))).optimize()


def rewrite(change: Fst, left: Fst | str = "", right: Fst | str = "") -> Fst:
    """Return a rewrite rule that makes the change wherever it is between `left` and `right`."""
    return pynini.cdrewrite(change, left, right, ANYTHING)


def table(name: str, column: str) -> Fst:
    """Return a transducer from the written forms of a word list to the readings in one column.

    Args:
        name: The list's file in lists/, without `.tsv`.
        column: The column's heading. Each reading gets spaces around it, which are tidied later.
    """
    added = {a.form: a.value for a in ADDITIONS.get() if (a.list_name, a.column) == (name, column)}
    shipped = (
        (written, row[column])
        for row in read_list(name)
        for written in row["written"].split()
        if written not in added
    )
    entries = (
        add_weight(cross(pynini.escape(written), pynini.escape(f" {spoken} ")), cost)
        for written, cell in (*shipped, *added.items())
        for spoken, cost in list_alternatives(cell)
    )
    return union(*entries).optimize()


def say(phrase: str, language: str) -> Fst:
    """Return a transducer that inserts a phrase of lists/phrases.tsv, in one language."""
    return (insert(phrase) @ table("phrases", language)).optimize()


def ranged(number: Fst, language: str) -> Fst:
    """Return the verbaliser of a range such as 3-5 or 3~5, whose ends are said by `number`."""
    return number + delete(union(*"-~")) + say("to", language) + number


def roman() -> Fst:
    """Return a transducer from Roman numerals to figures: XIV → 14.

    It stops at 39, since larger numerals are more often words or sizes: MIX, CD, XL.
    """
    units = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
    return pynini.string_map(("X" * (n // 10) + units[n % 10], str(n)) for n in range(1, 40))
