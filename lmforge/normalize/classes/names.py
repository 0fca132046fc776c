"""Forms whose readings are listed: the user's exceptions, and grammars/lists/names.tsv."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

from lmforge.core.han import is_han
from lmforge.grammars.tables import read_list
from lmforge.normalize.context import Line
from lmforge.normalize.script.homophones import list_spellings
from lmforge.normalize.spans import ENGLISH, Span, make_span


class NameMatcher:
    """A dictionary of written forms and their readings, for longest-match look-up in a line.

    Attributes:
        kind: The class of the spans that it finds.
        readings: For each form in lower case, its readings with | between them.
        lengths: For the first two characters of a form, the lengths to try, longest first.
        initials: The characters at which a form may start, in both cases.
    """

    def __init__(self, kind: str, readings: Mapping[str, str]) -> None:
        self.kind = kind
        self.readings = readings
        lengths: dict[str, set[int]] = defaultdict(set)
        for written in readings:
            lengths[written[:2]].add(len(written))
            if written[0] in readings:
                lengths[written[:2]].add(1)
        self.lengths = {start: sorted(sizes, reverse=True) for start, sizes in lengths.items()}
        self.initials = {case(written[0])[0] for written in readings for case in (str, str.upper)}

    def match(self, line: Line, start: int) -> Span | None:
        """Return the longest form at `start`, in any case and not inside a word, or None."""
        prefix = line.text[start : start + 2].lower()
        for length in self.lengths.get(prefix) or self.lengths.get(prefix[:1], []):
            text = line.text[start : start + length]
            spoken = self.readings.get(text.lower())
            if spoken is not None and stands_alone(line, start, start + len(text)):
                return make_span(self.kind, text, line.locale.language, spoken=spoken)
        return None


def stands_alone(line: Line, start: int, end: int) -> bool:
    """Return True unless the text at `start:end` is part of a longer Latin word or number."""

    def runs_on(edge: int, step: int) -> bool:
        inner = line.character(edge)
        outer = line.character(edge + step)
        if inner.isdigit():
            return outer.isdigit() or (
                outer in ".,:/-" and line.character(edge + 2 * step).isdigit()
            )
        return (inner + outer).isascii() and (inner + outer).isalpha()

    return not (runs_on(start, -1) or runs_on(end - 1, 1))


def confirm_listed_name(name: Span, line: Line, start: int) -> Span | None:
    """Return the built-in name found at `start` in the line's language, or None if it is no name.

    7-11月, 4km and DR650 are not the names 7-11, 4k and Dr.
    """
    end = start + len(name.text)
    previous = line.character(start - 1)
    after = line.after(end)
    is_counted = name.text[-1].isdigit() and after.cues & {"classifier", "label"}
    if after.spaced and len(after.word) == 1 and is_han(line.character(end + 2)):
        # After a space, a classifier with more behind it begins a word: 7-11 分行.
        is_counted = is_counted and after.cues & {"date", "year", "age"}
    ends_a_code = (
        previous.isascii() and previous.isalnum() and name.text[0].isalnum() and name.text.isascii()
    )
    starts_a_code = len(name.text) <= 3 and name.text.isascii() and line.character(end).isdigit()
    is_acronym = (
        len(name.text) == 2 and name.text.isupper() and name.text.isalpha() and not after.is_latin
    )
    if is_counted or ends_a_code or starts_a_code or is_acronym:
        return None
    return load_listed_names(ENGLISH).match(line, start) if line.is_english else name


@cache
def load_listed_names(language: str) -> NameMatcher:
    """Return the names of grammars/lists/names.tsv, with their readings in one language."""
    readings = {}
    for row in read_list("names"):
        written, *cells = row.values()
        column = list(row).index(language)
        # An empty cell takes the reading to its left.
        spoken = [cell for cell in cells[:column] if cell][-1]
        readings.update(dict.fromkeys(written.split(), spoken))
    return NameMatcher("name", readings)


def make_exception_matcher(exceptions: Iterable[tuple[str, str]]) -> NameMatcher:
    """Return the dictionary of a user's exceptions.

    Args:
        exceptions: Pairs of a written and a spoken form. A form that is given several times has
            several readings, of which the first is the usual one. A form matches whether or not
            its homophones (黎, 嚟) have been restored.
    """
    readings: dict[str, list[str]] = defaultdict(list)
    for written, spoken in exceptions:
        for spelling in list_spellings(written.lower()):
            readings[spelling].append(spoken)
    return NameMatcher(
        "exception", {written: "|".join(spoken) for written, spoken in readings.items()}
    )
