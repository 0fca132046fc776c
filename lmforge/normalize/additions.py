"""Read a user's folder of additions to the grammars' word lists. See docs/locales.md."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath

from lmforge.core.errors import InputError
from lmforge.core.han import HAN, is_han, join_words
from lmforge.core.locale import Locale
from lmforge.grammars.tables import Addition, Additions, list_written_forms, read_word_sets
from lmforge.io.files import Location, find_files
from lmforge.io.side_tables import Cells, Schema, parse_rows, read_table
from lmforge.normalize.classes.added import CLASS_BY_CAPITALS_LABEL
from lmforge.normalize.clean import clean
from lmforge.normalize.context import MAX_CUE_LENGTH, MAX_WORD_LENGTH
from lmforge.normalize.script.convert import convert
from lmforge.normalize.spans import ENGLISH

_RULES = "translation"  # the name of the folder's rule file, which `translate` reads
MAX_FORMS = 2000  # in one list, since they are tried one by one
MAX_READING_LENGTH = 200  # characters

_SINGULAR = "en_one"
_CUE = (
    rf"[{HAN}]{{1,{MAX_CUE_LENGTH}}}|[a-z]{{1,{MAX_WORD_LENGTH}}}",
    f"1 to {MAX_CUE_LENGTH} Han characters, or one word of up to {MAX_WORD_LENGTH} letters",
)
# The forms that each list can act on: a pattern, and the same in words.
_FORMS = {
    "units": (r"[^\d_][^_]{0,19}", "a unit of up to 20 characters that opens with no digit"),
    "currencies": (rf"[^\d_{HAN}]{{1,10}}", "a sign or code of up to 10 characters, such as r$"),
    "names": (r"(?=.*[a-z0-9]).{1,40}", "up to 40 characters, with a Latin letter or a digit"),
    "capitals": (r"[a-z]{2,20}", "2 to 20 Latin letters"),
    "before": _CUE,
    "after": _CUE,
    "topics": (r".{1,12}", "a word of up to 12 characters"),
}
_LISTS_OF_READINGS = ("units", "currencies", "names")
_SPOKEN = re.compile(rf"[a-z' {HAN}]{{1,{MAX_READING_LENGTH}}}")


def _list_files_by_name(folder: Location) -> dict[str, str]:
    """Return the files of a folder of additions, by their names less any extensions.

    Raises:
        InputError: The folder is missing, a file's name is unknown, or two share a name.
    """
    files: dict[str, str] = {}
    for file in find_files([folder]):
        name = PurePath(file).name.partition(".")[0].lower()
        if name not in (*_FORMS, _RULES):
            known = f"{', '.join(f'{each}.tsv' for each in _FORMS)} and {_RULES}.rules"
            raise InputError(f"a folder of additions may hold only {known}", file)
        if name in files:
            raise InputError(f"{files[name]} adds to {name} too; keep one of the two", file)
        files[name] = file
    return files


def find_added_rules(folder: Location | None) -> str | None:
    """Return the path of a folder's translation rules, or None if it has none.

    Raises:
        InputError: The folder is missing, or has an unknown file.
    """
    return _list_files_by_name(folder).get(_RULES) if folder else None


def read_additions(folder: Location | None, locale: Locale) -> Additions:
    """Return what a folder adds to the word lists, in the locale's script. None adds nothing.

    Raises:
        InputError: The folder has an unknown file, or some rows are not valid.
    """
    files = _list_files_by_name(folder) if folder else {}
    files.pop(_RULES, None)
    return tuple(added for name in sorted(files) for added in _read_list(name, files[name], locale))


def _read_list(name: str, file: str, locale: Locale) -> list[Addition]:
    """Return the additions in one file, sorted, so that the order of its rows does not matter."""
    if name in _LISTS_OF_READINGS:
        columns = list(dict.fromkeys([locale.language, ENGLISH]))
        schema = Schema(
            f"write a header with the columns written and {locale.language}",
            required={"written": "", locale.language: ""},
            optional=dict.fromkeys([*columns[1:], _SINGULAR], ""),
            comments=("# ",),
        )
        parse = partial(_parse_readings, name, locale)
    else:
        schema = Schema(
            "write a label, a tab and its words on each line",
            required={"label": "", "words": "word"},
            place=lambda cells: {"label": cells[0], "words": " ".join(cells[1:])},
            comments=("# ",),
        )
        parse = partial(_parse_cues, name, locale)
    may_repeat = name in ("before", "after", "topics")  # a cue word may have several labels
    values: dict[tuple[str, str], str] = {}
    additions: set[Addition] = set()
    for line, row in parse_rows(read_table(file, schema), parse, file):
        for added in row:
            earlier = values.setdefault((added.form, added.column), added.value)
            if earlier != added.value and not may_repeat:
                raise InputError(f"{added.form} is in an earlier row too; keep one", file, line)
        additions.update(row)
        if len(values) > MAX_FORMS and len({form for form, _ in values}) > MAX_FORMS:
            raise InputError(f"this list is over the limit of {MAX_FORMS:,} forms", file)
    return sorted(additions)


def _parse_forms(name: str, cell: str, locale: Locale) -> list[str]:
    """Return the forms in a cell as the classifier sees them: cleaned, converted, in lower case."""
    forms = [convert(form, locale).lower() for form in clean(cell).split()]
    if not forms:
        raise InputError("this row has no word; part its columns with tabs")
    pattern, description = _FORMS[name]
    for form in forms:
        if not re.fullmatch(pattern, form):
            raise InputError(f"{form[:40]!r} must be {description}; part several with spaces")
    return forms


def _parse_cues(name: str, locale: Locale, cells: Cells) -> list[Addition]:
    """Return an addition for each word in a row of a label and its words."""
    known = CLASS_BY_CAPITALS_LABEL if name == "capitals" else read_word_sets(name)
    label = cells["label"].lower()
    if label not in known:
        raise InputError(f"there is no label {label[:40]!r}; use one of {', '.join(known)}")
    words = re.sub("[,，、]", " ", cells["words"])
    return [Addition(name, form, "label", label) for form in _parse_forms(name, words, locale)]


def _parse_readings(name: str, locale: Locale, cells: Cells) -> list[Addition]:
    """Return an addition for each form and reading in a row of written forms and their readings."""
    readings = {
        column: _parse_reading(cell, locale)
        for column, cell in cells.items()
        if cell and column != "written"
    }
    if not readings.keys() & {locale.language, ENGLISH}:
        raise InputError(f"this row has no reading in the column {locale.language}")
    if ENGLISH in readings:
        readings.setdefault(_SINGULAR, readings[ENGLISH])
    forms = _parse_forms(name, cells["written"], locale)
    return [added for form in forms for added in _fill_columns(name, form, readings, locale)]


def _fill_columns(
    name: str, form: str, readings: dict[str, str], locale: Locale
) -> Iterator[Addition]:
    """Yield a form's readings. One left out stays as shipped, or else is the other language's."""
    is_shipped = form in list_written_forms(name)
    other = readings.get(locale.language) or readings[ENGLISH]
    for column in dict.fromkeys([locale.language, ENGLISH, _SINGULAR]):
        if column in readings or not is_shipped:
            yield Addition(name, form, column, readings.get(column, other))


def _parse_reading(cell: str, locale: Locale) -> str:
    """Return a cell's readings in spoken form, with | between them."""
    readings = []
    for typed in re.split("[|｜]", cell):
        written = convert(clean(typed), locale, keep_homophones=True)
        reading = join_words(written.lower().split())
        is_foreign = not locale.uses_han and any(map(is_han, reading))
        if is_foreign or not _SPOKEN.fullmatch(reading):
            problem = f"write {typed[:40]!r} as it is said in {locale.name}"
            raise InputError(f"{problem}, with no digits or signs, and | between readings")
        readings.append(reading)
    return "|".join(readings)
