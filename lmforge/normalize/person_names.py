"""A model of Chinese personal names, which tells a surname from the same character as a word.

A name is a surname followed by a form of address (曾先生), or by a given name of one or two
characters, each drawn from its own distribution. `tools/tables/person_names.py` counts those.
Characters are folded to Simplified, so one model serves both scripts.
"""

from functools import cache
from typing import NamedTuple

from lmforge.core.han import is_han
from lmforge.normalize.script.model import load_script_tables
from lmforge.normalize.script.variants import TABLES

NAME_RATE = 0.004  # the share of words that are names

# The probability of each thing that may follow a surname.
_ONE_CHARACTER_NAME = 0.05
_TWO_CHARACTER_NAME = 0.55
_FORMS_OF_ADDRESS = {
    **dict.fromkeys(["先生", "小姐", "太太", "女士", "生", "太"], 0.05),
    **dict.fromkeys(["医生", "老师", "师傅", "老板", "师奶", "博士", "同学", "姑娘"], 0.008),
    **dict.fromkeys(["婆婆", "伯伯", "伯", "姨", "婶", "叔", "氏", "某"], 0.004),
}
_TEXT_SHARE = 0.03  # of each distribution, for characters that no counted name has
_UNSEEN_PROBABILITY = 1e-6


class CharacterRoles(NamedTuple):
    """A character's probability in each place of a name, and in running text."""

    surname: float
    first: float  # of a given name of two characters
    last: float  # of any given name
    text: float


_UNSEEN = CharacterRoles(*[_UNSEEN_PROBABILITY] * 4)


def list_names(text: str, start: int) -> dict[str, float]:
    """Return the names that the text may have at `start`, each with its probability as a word.

    Args:
        text: Text in either script.
        start: The index of a character that may be a surname.
    """
    surname = NAME_RATE * _get_roles(text[start]).surname
    return {
        text[start] + rest: surname * probability
        for rest, probability in _list_continuations(text, start + 1).items()
    }


def weigh_surname(text: str, position: int) -> float:
    """Return the likelihood ratio, at least 1, for a character's being a surname in its context."""
    if text[position - 1 : position] == "姓":
        return 1 / _UNSEEN_PROBABILITY
    ratios = [1.0]
    for rest, probability in _list_continuations(text, position + 1).items():
        for character in rest:
            probability /= _get_roles(character).text
        ratios.append(probability)
    return max(ratios)


def _list_continuations(text: str, start: int) -> dict[str, float]:
    """Return the next one and two Han characters, each with its probability after a surname."""
    one = text[start : start + 1]
    two = text[start : start + 2]
    if not is_han(one):
        return {}
    continuations = {one: _ONE_CHARACTER_NAME * _get_roles(one).last}
    if is_han(two[1:]):
        continuations[two] = _TWO_CHARACTER_NAME * _get_roles(one).first * _get_roles(two[1]).last
    folding = load_script_tables().folding
    return {
        rest: probability + _FORMS_OF_ADDRESS.get(rest.translate(folding), 0)
        for rest, probability in continuations.items()
    }


@cache
def _get_roles(character: str) -> CharacterRoles:
    """Return the smoothed probabilities of a character of either script."""
    counts, totals = _load_counts()
    row = counts.get(character.translate(load_script_tables().folding))
    if row is None:
        return _UNSEEN
    *in_names, in_text = (int(count) / total for count, total in zip(row, totals, strict=True))
    floor = _TEXT_SHARE * in_text + _UNSEEN_PROBABILITY
    surname, first, last = (share + floor for share in in_names)
    return CharacterRoles(surname, first, last, in_text + _UNSEEN_PROBABILITY)


@cache
def _load_counts() -> tuple[dict[str, list[str]], list[int]]:
    """Return each character's counts, in the order of `CharacterRoles`, and each count's total."""
    lines = (TABLES / "person_names.tsv").read_text(encoding="utf-8").splitlines()
    counts = {line[0]: line.split("\t")[1:] for line in lines if not line.startswith("#")}
    return counts, [sum(map(int, column)) for column in zip(*counts.values(), strict=True)]
