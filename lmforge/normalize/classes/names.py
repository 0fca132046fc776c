"""Forms whose readings are listed, as a user's exceptions or in grammars/lists/names.tsv."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

from lmforge.core.errors import located
from lmforge.grammars.tables import rows
from lmforge.normalize.context import Line
from lmforge.normalize.spans import ENGLISH, Span, span


class Names:
    """Finds the longest listed form at a place in a line, in any case, and never inside a word."""

    def __init__(self, kind: str, readings: Mapping[str, str]) -> None:
        self.kind = kind
        self.readings = readings  # by lower-case form, as a cell of alternatives
        lengths: dict[str, set[int]] = defaultdict(set)
        for written in readings:
            lengths[written[:2]] |= {len(written), 1}
        self.lengths = {start: sorted(sizes, reverse=True) for start, sizes in lengths.items()}
        self.initials = {case(written[0])[0] for written in readings for case in (str, str.upper)}

    def match(self, line: Line, start: int) -> Span | None:
        opening = line.text[start : start + 2].lower()
        for length in self.lengths.get(opening) or self.lengths.get(opening[:1], []):
            text = line.text[start : start + length]
            spoken = self.readings.get(text.lower())
            if spoken is not None and _stands_alone(line, start, start + len(text)):
                return span(self.kind, text, line.locale.language, spoken=spoken)
        return None


def _stands_alone(line: Line, start: int, end: int) -> bool:
    def runs_on(inner: str, outer: str, beyond: str) -> bool:
        if inner.isdigit():
            return outer.isdigit() or (outer in ".,:/-" and beyond.isdigit())
        return (inner + outer).isascii() and (inner + outer).isalpha()

    at = line.character
    return not (
        runs_on(at(start), at(start - 1), at(start - 2))
        or runs_on(at(end - 1), at(end), at(end + 1))
    )


def listed_name(line: Line, start: int) -> Span | None:
    """A name of the shipped list, unless it is part of something else: 7-11月, 4km, DR650."""
    names = _shipped(ENGLISH if line.is_english else line.locale.language)
    if line.text[start] not in names.initials or not (name := names.match(line, start)):
        return None
    end, previous = start + len(name.text), line.character(start - 1)
    after = line.after(end)
    is_counted = name.text[-1].isdigit() and after.cues & {"classifier", "label"}
    ends_a_code = (
        previous.isascii() and previous.isalnum() and name.text[0].isalnum() and name.text.isascii()
    )
    starts_a_code = len(name.text) <= 3 and name.text.isascii() and line.character(end).isdigit()
    is_acronym = (
        len(name.text) == 2 and name.text.isupper() and name.text.isalpha() and not after.is_latin
    )
    return None if is_counted or ends_a_code or starts_a_code or is_acronym else name


@cache
def _shipped(language: str) -> Names:
    readings = {}
    for row in rows("names"):
        written, *cells = row.values()
        own = list(row).index(language)
        readings.update(dict.fromkeys(written.split(), next(filter(None, reversed(cells[:own])))))
    return Names("name", readings)


def parse_exceptions(
    table: Iterable[tuple[int, list[str]]], name: str
) -> tuple[tuple[str, str], ...]:
    """Numbered rows of a written form and how it is said. A header may name those columns."""
    body = [(n, [cell.strip() for cell in row]) for n, row in table if not row[0].startswith("# ")]
    for index, (_, row) in enumerate(body):
        header = [cell.lower() for cell in row]
        if "written" in header and "spoken" in header:
            columns = header.index("written"), header.index("spoken")
            body = [
                (n, [cells[c] for c in columns if c < len(cells)]) for n, cells in body[index + 1 :]
            ]
            break
    for number, cells in body:
        if len(cells) != 2 or not all(cells):
            raise located("expected two columns: a written form, and how it is said", name, number)
    return tuple((written, spoken) for _, (written, spoken) in body)


def users_names(exceptions: Iterable[tuple[str, str]]) -> Names:
    """A form that is given several times has several readings, the first being the usual one."""
    readings: dict[str, list[str]] = defaultdict(list)
    for written, spoken in exceptions:
        readings[written.lower()].append(spoken)
    return Names("exception", {written: "|".join(all_) for written, all_ in readings.items()})
