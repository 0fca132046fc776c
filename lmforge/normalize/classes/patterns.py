"""Regular expressions and helpers that the span rules share."""

import re
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter

# Spaces group thousands (2 000) only where the last group could not be a number of its own.
_COMMAS = r"(?:,\d{3}){1,5}"
_SPACES = r"(?: \d{3}){0,4} (?:0\d\d|\d00)|(?: \d{3}){1,5}(?= ?[個个名人宗元億萬間項次戶份位張])"
_GROUPED = rf"[1-9]\d{{0,2}}(?:{_COMMAS}|(?<![A-Za-z] \d\d)(?<![A-Za-z]\d)(?:{_SPACES}))"
NUMBER = rf"(?:{_GROUPED}|\d+)(?!\d)(?:\.\d+(?!\d))?"
# The rest of an English street's name, up to its type.
STREET_AHEAD = r"(?: [a-z\d]{1,20}){1,3} (?:st|street|ave?|avenue|rd|road|dr|drive|blvd|lane)\b"


def compile_pattern(text: str) -> re.Pattern[str]:
    """Compile a pattern that ignores case, and whose digits and letters are ASCII."""
    return re.compile(text, re.IGNORECASE | re.ASCII)


def any_of(words: Iterable[str]) -> str:
    """Return a regular expression that matches the longest of the words.

    They are grouped by their first characters, since `re` tries the alternatives one by one.
    """
    ordered = sorted(words, key=lambda word: (word[0], -len(word), word))
    return "|".join(
        f"{re.escape(initial)}(?:{'|'.join(re.escape(word[1:]) for word in group)})"
        for initial, group in groupby(ordered, key=itemgetter(0))
    )
