"""Users' entries: a word, its reading, and perhaps a weight, as people type them."""

import math
import re
import unicodedata
from collections.abc import Mapping
from functools import partial

import regex

from lmforge.core.errors import InputError
from lmforge.core.han import is_han, join_words, split_mixed_tokens
from lmforge.core.locale import Locale
from lmforge.io.files import Location
from lmforge.io.headings import READING_HEADINGS, WORD_HEADINGS
from lmforge.io.side_tables import Schema, parse_rows, read_table
from lmforge.lexicon.added import align
from lmforge.lexicon.dictionary import Pronunciation
from lmforge.lexicon.lexicon import Entry, parse_number_or_nan
from lmforge.lexicon.pronounce import fold
from lmforge.lexicon.sharing import ARPABET
from lmforge.lexicon.syllables import is_syllable
from lmforge.lexicon.typed import fill_unmarked_tones, split_typed
from lmforge.normalize.script.convert import convert

MAX_ENTRY_LENGTH = 1000  # characters, of a word or of a reading
_VARIANT_NUMBER = re.compile(r"\(\d+\)$")  # CMUdict's "tomato(2)"
_WEIGHT = re.compile(r"(?i)[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?%?")


def place_entry(cells: list[str]) -> dict[str, str]:
    """Return the word and reading of a row with no header, split by tabs, spaces or commas."""
    cells = [unicodedata.normalize("NFKC", cell) for cell in cells]
    word, *rest = cells if len(cells) > 1 else re.split(r"[\s,;]+", cells[0])
    return {"word": word, "reading": " ".join(rest)}


def parse_entry_row(cells: Mapping[str, str], locale: Locale) -> list[Entry]:
    """Return an entry for each of a row's readings, which `/` or `|` separates.

    The weight may have a column of its own, or stand before or after the reading.

    Raises:
        InputError: The word, a reading or the weight is not valid.
    """
    if not cells["reading"]:
        cells = place_entry([cells["word"]])  # a row typed by hand, below a header
    word, reading, weight = (
        unicodedata.normalize("NFKC", cells.get(column, "")).strip()
        for column in ("word", "reading", "weight")
    )
    if weight and not _WEIGHT.fullmatch(weight):
        raise InputError(f"the weight {weight[:30]!r} is not a number such as 3 or 0.5")
    typed, share = _reading_and_weight([*reading.partition("#")[0].split(), *weight.split()])
    readings = [each for each in re.split("[/|]", typed) if each.strip()] or [""]
    return [parse_entry(word, each, locale, share) for each in readings]


def _reading_and_weight(fields: list[str]) -> tuple[str, float]:
    for end in (0, -1):
        if fields and _WEIGHT.fullmatch(fields[end]):
            typed = fields.pop(end)
            weight = parse_number_or_nan(typed.removesuffix("%")) / (100 if "%" in typed else 1)
            if not 0 < weight < math.inf:
                raise InputError(f"the weight {typed} is not above 0")
            return " ".join(fields), weight
    return " ".join(fields), 1.0


def parse_entry(word: str, typed: str, locale: Locale, weight: float = 1.0) -> Entry:
    """Return the word in spoken form, with its reading in base units.

    Raises:
        InputError: The reading is not valid, or does not match the word's characters.
    """
    if max(len(word), len(typed)) > MAX_ENTRY_LENGTH:
        raise InputError(
            f"the word or reading is over the limit of {MAX_ENTRY_LENGTH:,} characters"
        )
    if not typed.strip():
        raise InputError(f"{word!r} has no reading; write it after a tab")
    spoken = _spoken(word, locale)
    reading = _reading(typed, locale, english=not all(map(is_han, spoken)))
    aligned = align(spoken, reading)
    if aligned is None or any(is_han(token) and {*units} & ARPABET for token, units in aligned):
        raise InputError(
            f"{word!r} has {len(split_mixed_tokens(spoken))} characters or words, "
            "which cannot be matched"
            f" to {' '.join(reading)!r}; give each character one syllable, and each English word"
            " an entry of its own"
        )
    return Entry(spoken, reading, weight)


def _spoken(word: str, locale: Locale) -> str:
    plain = regex.sub(r"[\p{Cf}\p{Variation_Selector}]", "", _VARIANT_NUMBER.sub("", word))
    spoken = join_words(
        regex.findall(r"[^\s\p{P}]+(?:'[^\s\p{P}]+)*", fold(convert(plain, locale)))
    )
    if not regex.fullmatch(r"[\p{L}\p{M}\p{Han}' ]+", spoken):
        raise InputError(f"write {word!r} as it is spoken, in Han characters and letters alone")
    return spoken


def _reading(typed: str, locale: Locale, english: bool) -> Pronunciation:
    fields = re.findall(r"[^\s,()\[\]]+", unicodedata.normalize("NFKC", typed))
    phones = [re.sub("[012]$", "", field.upper()) for field in fields]  # less CMUdict's stress
    # "aa1" and "er2" are syllables, but "AA1" is a phone, and so is the "aa1" of "k aa1 r".
    only_phones = {*phones} <= ARPABET and not all(is_syllable(f, locale) for f in fields)
    units: list[str] = []
    for field, phone in zip(fields, phones, strict=True):
        if english and phone in ARPABET and (only_phones or field.isupper()):
            units.append(phone)
        elif syllables := split_typed(field, locale):
            units += syllables
        else:
            raise InputError(_not_a_syllable(field, locale, english))
    marked = iter(fill_unmarked_tones([unit for unit in units if unit not in ARPABET], locale))
    reading = tuple(unit if unit in ARPABET else next(marked) for unit in units)
    for unit in reading:
        if unit not in ARPABET and not is_syllable(unit, locale):
            raise InputError(f"the syllable {unit!r} has no tone; write its number after it")
    return reading


def _not_a_syllable(field: str, locale: Locale, english: bool) -> str:
    if not locale.romanization:
        return f"{field!r} is not an ARPAbet phone"
    pieces = re.findall(r"\D*\d+|\D+", field)
    bad = next((piece for piece in pieces if not split_typed(piece, locale)), field)
    problem = f"{bad!r} is not a {locale.romanization.title()} syllable"
    return f"{problem} or an ARPAbet phone" if english else problem


def read_entries(path: Location, locale: Locale, encoding: str = "utf-8") -> tuple[Entry, ...]:
    """Return words and their readings, for the lexicon.

    Raises:
        InputError: The file holds no entries, or some are not valid.
    """
    schema = Schema(
        "write a word, a tab and its reading on each line",
        required={"word": WORD_HEADINGS, "reading": READING_HEADINGS},
        optional={"weight": "prob probability count 權重 权重"},
        place=place_entry,
        comments=("#", ";;;"),
    )
    parse = partial(parse_entry_row, locale=locale)
    rows = parse_rows(read_table(path, schema, encoding), parse, path)
    if not (entries := tuple(entry for _, row in rows for entry in row)):
        raise InputError(f"there are no entries; {schema.layout}", str(path))
    return entries
