"""Read a user's word list for the segmenter, in the locale's spelling."""

import re

from lmforge.core.errors import InputError
from lmforge.core.locale import Locale
from lmforge.io.fields import parse_number, shows_fraction
from lmforge.io.files import Location
from lmforge.io.headings import COUNT_HEADINGS, WORD_HEADINGS
from lmforge.io.side_tables import Cells, Schema, drop_total, parse_rows, read_table
from lmforge.normalize.script.convert import convert_each
from lmforge.tokenize.word_list import place_word


def read_words(path: Location, locale: Locale, encoding: str = "utf-8") -> dict[str, float]:
    """Return a segmenter's words and their counts, in the locale's spelling. Repeats add up.

    Raises:
        InputError: The file holds no words, or some counts are not numbers.
    """
    schema = Schema(
        "write a word, a tab and a count on each line",
        required={"word": WORD_HEADINGS},
        optional={"count": COUNT_HEADINGS, "id": "index rank"},
        place=place_word,
        comments=("# ",),
        min_headings=2,
        may_have_title=True,
    )
    rows = [
        (line, cells if cells.get("count") else place_word([cells["word"]]))
        for line, cells in read_table(path, schema, encoding)
    ]
    if rows and rows[0][0] == 1 and re.fullmatch(r"\D+", rows[0][1]["count"]):
        del rows[0]  # a header with other headings than the known ones
    has_fractions = any(shows_fraction(cells["count"]) for _, cells in rows)

    def parse(cells: Cells) -> tuple[str, float]:
        if not cells["word"]:
            raise InputError("this row has no word")
        count = parse_number(cells["count"] or "1", has_fractions)
        return cells["word"], float(count)

    counts: dict[str, float] = {}
    entries = [entry for _, entry in parse_rows(drop_total(rows, "word", "count"), parse, path)]
    words = map(str.lower, convert_each([word for word, _ in entries], locale))
    for word, (_, count) in zip(words, entries, strict=True):
        if count:
            counts[word] = counts.get(word, 0) + count
    if not counts:
        raise InputError(f"there are no words; {schema.layout}", str(path))
    return counts
