"""Find the surnames that are not read as the same character is in words: 曾 zang1, 區 au1."""

import math
import re
from collections.abc import Iterator, Mapping

from lmforge.core.locale import Locale
from lmforge.lexicon.dictionary import Dictionary, Pronunciation
from lmforge.lexicon.tables import read_table
from lmforge.normalize.person_names import list_names

_WINDOW = 4  # characters on either side that may share a word with a name's characters
_NAME_PENALTY = 3.0  # in nats; each word of the other segmentation pays `WORD_PENALTY`
_SURNAMED = "姓"


def load_surnames(locale: Locale) -> dict[str, Pronunciation]:
    """Return the reading as a surname of each character that is otherwise read differently."""
    return {
        surname: (syllable,)
        for romanization, surname, syllable in read_table("surnames.tsv")
        if romanization == locale.romanization
    }


def find_surnames(
    text: str, surnames: Mapping[str, Pronunciation], dictionary: Dictionary
) -> Iterator[int]:
    """Yield the positions at which one of `surnames` opens a personal name, or follows 姓.

    A name is found where it explains its neighbourhood better than the dictionary's words do.
    """
    if not surnames:
        return
    for match in re.finditer(f"[{''.join(surnames)}]", text):
        if _is_surname(text, match.start(), surnames[match[0]], dictionary):
            yield match.start()


def _is_surname(text: str, position: int, reading: Pronunciation, dictionary: Dictionary) -> bool:
    """Return whether the likeliest segmentation around a position has a name that starts there."""
    before = text[max(position - _WINDOW, 0) : position]
    rest = text[position : position + _WINDOW + 3]
    # The source dictionaries list some names with the surname's reading only in second place.
    first_syllables = [listed[:1] for listed in dictionary.readings(rest[:3])]
    if rest[2:] and reading in first_syllables and reading != first_syllables[0]:
        return rest[:3] in dictionary.segment(before + rest)
    cost_of_words = dictionary.compute_cost(before + rest)
    names = list_names(rest, 0)
    if before.endswith(_SURNAMED):
        names[rest[0]] = 1.0
    cost_before = dictionary.compute_cost(before) + _NAME_PENALTY
    return any(
        cost_before - math.log(probability) + dictionary.compute_cost(rest[len(name) :])
        < cost_of_words
        for name, probability in names.items()
        if not dictionary.readings(name) or len(name) == 1
    )
