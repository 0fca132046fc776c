"""Costs and helpers that every inverse grammar uses.

A line is read as a sequence of tokens, and the cheapest sequence wins. Any token costs less than
one character that no rule takes, so the longest match usually wins, and the costs settle ties.
"""

from collections.abc import Iterable
from functools import cache
from string import ascii_lowercase

import opencc
import pynini
from pynini import Fst, cross, union
from pynini.lib import byte
from pynini.lib.pynutil import add_weight, delete, join

from lmforge.grammars.common import ADDITIONS, ANYTHING, DIGIT, other_than
from lmforge.grammars.inverse import BREAK_BYTE
from lmforge.grammars.tables import list_alternatives, read_list, read_word_sets

FIXED = 6  # a listed idiom or name
PREFERRED = 7  # a rule that overrides a more general one
CUED = 8  # a number with a word that shows its class
BARE = 9  # a number alone
WORD = 10  # a word of the dictionary
DIGIT_STRING = 11  # digits one by one, which are a word more often than other numbers are
KEPT = 12  # numerals that stay as they are
CUT = 15  # added where a word's numeral touches another numeral: 星期五六合彩
OTHER = 20  # any other character, or Latin word
TIE = 0.125  # orders two ways to write one reading

MAX_DIGITS = 12  # of a cardinal

BREAK = f"[{BREAK_BYTE}]"

YEAR = (union("19", "20") + DIGIT**2).optimize()
MINUTES = (":" + union(*"012345") + DIGIT).optimize()
SPACE = pynini.accep(" ")

_LOWER = union(*(cross(letter.upper(), letter) for letter in ascii_lowercase))
_ANY_CASE = (_LOWER | byte.BYTE).star.optimize().arcsort("olabel")
# The characters of the verbalisers' own words that differ by script.
_SCRIPTS = union(*map(cross, "兩萬億點個塊", "两万亿点个块"))
_ANY_SPELLING = (_LOWER | _SCRIPTS | pynini.invert(_SCRIPTS) | byte.BYTE).star.optimize()


def cost(rule: Fst, weight: float) -> Fst:
    """Return the rule, optimised, with the cost of taking it."""
    return add_weight(rule.copy().optimize(), weight)


@cache
def _load_converters() -> list[opencc.OpenCC]:
    return [opencc.OpenCC("t2s"), opencc.OpenCC("s2hk")]


def _in_both_scripts(text: str) -> set[str]:
    if text.isascii():
        return {text}
    return {text, *(converter.convert(text) for converter in _load_converters())}


def words(listed: Iterable[str] | str) -> Fst:
    """Return an acceptor of the words in either script and any case. A string is cut at spaces.

    Rules copy such words, and write no Han that differs by script. So one grammar serves both.
    """
    listed = listed.split() if isinstance(listed, str) else listed
    return project_input(map_readings(dict.fromkeys(listed, "")))


def map_readings(forms: dict[str, str]) -> Fst:
    """Return a transducer from readings, in either script and any case, to their written forms."""
    pairs = (
        (pynini.escape(spelling), pynini.escape(form))
        for spoken, form in forms.items()
        for spelling in _in_both_scripts(spoken)
    )
    exact = pynini.string_map(sorted(pairs))
    has_case = any(spoken != spoken.upper() for spoken in forms)
    return (_ANY_CASE @ exact).optimize() if has_case else exact


def replace(spoken: Iterable[str] | str, written: str = "") -> Fst:
    """Return a transducer from any of the words to one written form."""
    return cross(words(spoken), pynini.escape(written)).optimize()


def invert(verbalizer: Fst, written: Fst = ANYTHING) -> Fst:
    """Return the unweighted inverse of a verbaliser.

    Args:
        verbalizer: A transducer from written to spoken form, with any spare spaces.
        written: The forms to give. It should have one for each reading.
    """
    # Words may be parted by a space or a hyphen, or, if they are Han, by nothing.
    spare = delete(" ").star
    tidy = spare + join(byte.NOT_SPACE.plus, spare + cross(" ", union(" ", "-", "")))
    spoken = (written @ verbalizer).optimize() @ (tidy + spare).optimize()
    inverse = pynini.arcmap(spoken.invert(), map_type="rmweight").optimize()
    return (_ANY_SPELLING @ inverse).optimize()


def project_input(rule: Fst) -> Fst:
    """Return an unweighted acceptor of what the rule reads."""
    return pynini.arcmap(pynini.project(rule, "input"), map_type="rmweight").optimize()


def exclude(rule: Fst, spoken: Fst) -> Fst:
    """Return the rule, less the inputs that `spoken` accepts."""
    return (other_than(spoken) @ rule).optimize()


def restrict(rule: Fst, written: Fst) -> Fst:
    """Return the rule, for only the inputs whose output `written` accepts."""
    return (rule @ written).optimize()


def cue_words(name: str, *labels: str) -> Fst:
    """Return an acceptor of `list_cues`."""
    return words(list_cues(name, *labels))


def list_cues(name: str, *labels: str) -> set[str]:
    """Return the words under the labels of a list, with those that the user has added."""
    shipped = (word.replace("_", " ") for label in labels for word in read_word_sets(name)[label])
    added = (a.form for a in ADDITIONS.get() if a.list_name == name and a.value in labels)
    return {*shipped, *added}


def list_readings(name: str, *columns: str) -> list[tuple[str, str]]:
    """Return each reading in the columns of a shipped list, with the written forms of its row."""
    return [
        (reading, row["written"])
        for row in read_list(name)
        for column in columns
        for reading, _ in list_alternatives(row[column])
    ]


def list_added_readings(name: str, *columns: str) -> dict[str, str]:
    """Return a written form for each reading that the user has added to the columns of a list."""
    return {
        reading: added.form
        for added in ADDITIONS.get()
        if added.list_name == name and added.column in columns
        for reading, _ in list_alternatives(added.value)
    }


def group_by_form(forms: dict[str, str]) -> dict[str, list[str]]:
    """Return the readings of each written form, given the form of each reading."""
    return {form: [said for said in forms if forms[said] == form] for form in forms.values()}
