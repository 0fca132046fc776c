"""Span rules for Latin words, letter sequences, abbreviations and Roman numerals."""

import re
from functools import lru_cache

from lmforge.grammars.tables import read_list, read_word_sets
from lmforge.normalize.classes.capitals import is_romanized_syllable, is_spelled, is_word
from lmforge.normalize.classes.patterns import STREET_AHEAD, any_of, compile_pattern
from lmforge.normalize.context import AdjacentWord, Line, SpanRule
from lmforge.normalize.spans import ENGLISH, Span, make_span, make_symbol_span

_MONTHS = {row["en"][:3]: row["en"] for row in read_list("months")}
_STREET_TYPES = {"st": "street", "dr": "drive", "rd": "road", "ave": "avenue", "ln": "lane"}
_COMPASS_POINTS = {"n": "north", "s": "south", "e": "east", "w": "west"}
_HOUSE_NUMBER = re.compile(r"\d[A-Za-z]?,? (?:[A-Za-z]{1,20} ){1,3}$")
_POSSESSIVE = r"(?:'[A-Za-z]{1,5}(?![A-Za-z]))?"
_UPPERCASE_BEFORE = re.compile(r"([A-Z]{2,20}) $")
_UPPERCASE_WORD = re.compile(r"(?<![A-Za-z])[A-Z]{3,20}(?![A-Za-z])")
_UPPERCASE_AFTER = re.compile(r" ([A-Z]{2,20})(?![a-z])")


def _versus(match: re.Match[str], line: Line) -> Span | None:
    """Classify "vs" between two words, in the language of those words."""
    before = line.before(match.start())
    after = line.after(match.end())
    if not (before.word and after.word):
        return None
    language = line.locale.language if before.is_han or after.is_han else ENGLISH
    return make_symbol_span(match[0], "versus", language)


def _search_operator(match: re.Match[str], line: Line) -> Span | None:
    """Classify OR and AND as silent search operators, unless their neighbours are capitals too."""
    is_among_capitals = (
        line.character(match.start() - 2).isupper() and line.character(match.end() + 2).isupper()
    )
    return None if is_among_capitals else Span("silent", match[0], ENGLISH)


def _number_sign(match: re.Match[str], line: Line) -> Span:
    """Classify the "No." before a number."""
    return make_symbol_span(match[0], "number", ENGLISH)


def _street_type(match: re.Match[str], line: Line) -> Span | None:
    """Classify St, Dr, Rd and the like: a street after its name, and a title before a person's."""
    short = match["short"].lower()
    before = line.before(match.start())
    after = line.after(match.end())
    follows_name = (
        before.is_latin
        and line.character(match.start() - 2) != "."
        and "function" not in before.cues
    )
    if short == "st":
        is_street = follows_name and "saint" not in after.cues
        if not is_street and after.is_latin and (match[0] != "ST" or "saint" in after.cues):
            return make_span("name", match[0], ENGLISH, spoken="saint|street")
    elif short == "dr":
        ends_name = not (after.is_latin or after.word.isdigit())
        has_house_number = _HOUSE_NUMBER.search(
            line.text, max(0, match.start() - 40), match.start()
        )
        is_street = follows_name and (bool(has_house_number) or ends_name)
    else:
        is_street = follows_name and "saint" not in after.cues
    # Beside a brand, capitals are a model's letters: Focus ST.
    is_model = match["short"].isupper() and line.character(match.start() - 2).islower()
    if is_street and not is_model:
        return make_span("name", match[0], ENGLISH, spoken=_STREET_TYPES[short])
    if short == "dr" and (after.is_latin or not match["short"].isupper()):
        return make_span("name", match[0], ENGLISH, spoken="doctor")
    return None


def _compass_point(match: re.Match[str], line: Line) -> Span:
    """Classify the letters between a house number and its street: 12 N Main St, 5 SW 3rd Ave."""
    spoken = "".join(_COMPASS_POINTS[letter] for letter in match["point"].lower())
    return make_span("name", match[0], ENGLISH, spoken=spoken)


def _short_month(match: re.Match[str], line: Line) -> Span | None:
    """Classify an abbreviated month beside a number: Dec 25 and 25 Dec, but not Jan Lamb."""
    beside = line.before(match.start()), line.after(match.end())
    if line.last_kind == "ordinal" or any(neighbor.word.isdigit() for neighbor in beside):
        return make_span("name", match[0], ENGLISH, spoken=_MONTHS[match[0][:3].lower()])
    return None


def _roman(match: re.Match[str], line: Line) -> Span | None:
    """Classify a Roman numeral, which after a monarch's name is an ordinal."""
    before = line.before(match.start())
    after = line.after(match.end())
    if not _is_roman_numeral(match, line, before, after):
        return None
    numeral = match[0].upper()
    if "monarch" in before.cues:
        return make_span("regnal", match[0], ENGLISH, numeral=numeral)
    in_english = (
        not line.has_han
        or "numbered" in before.cues
        or (before.is_latin and after.is_latin)
        or (before.word == "-" and line.follows_letters(match.start()))  # SK-II
    )
    return make_span(
        "roman", match[0], ENGLISH if in_english else line.locale.language, numeral=numeral
    )


def _is_roman_numeral(
    match: re.Match[str], line: Line, before: AdjacentWord, after: AdjacentWord
) -> bool:
    """Return True for numerals (Diablo IV, 第II期, (iv)), and not for Xi, Model X or IV drip."""
    text = match[0]
    previous = line.character(match.start() - 1)
    if text in ("ii", "iii", "vii", "viii"):
        return True
    if previous.isdigit():  # 12V and 4X
        return text in ("II", "III")
    if previous in "(（" and line.character(match.end()) in ")）":
        return text not in "xX"
    if before.cues & {"numbered", "monarch", "ordinal"}:
        return not (text in "iI" and after.is_latin)
    has_a_noun = (
        before.word.isalnum()
        or line.follows_letters(match.start())
        or (after.is_han and bool(after.cues) and not after.spaced)
    )
    return has_a_noun and text.isupper() and len(text) > 1 and text not in ("XX", "XXX")


def _capitals(match: re.Match[str], line: Line) -> Span:
    """Classify a run of capitals as letters (DSE, the GPT of ChatGPT) or a word (MIRROR).

    In XMLParser the last capital is left to start the next word.
    """
    letters = match["letters"]
    text = match[0]
    runs_on = text == letters and "a" <= line.character(match.end()) <= "z"
    if (
        runs_on
        and len(letters) > 2
        and letters.lower() not in read_word_sets("capitals")["spelled"]
    ):
        letters = letters[:-1]
        text = letters
    elif is_spelled(letters) and (initials := _initials_before_word(letters)):
        return Span("letters", initials, ENGLISH)
    spelled = is_spelled(letters) and not (
        _is_in_uppercase_phrase(letters, match, line) or _is_in_place_name(letters, match, line)
    )
    if "'" in text and text[len(letters) :].lower() != "'s":
        spelled = False  # I'M, WE'RE
    return Span("letters" if spelled else "word", text, ENGLISH)


@lru_cache(maxsize=1 << 16)
def _initials_before_word(letters: str) -> str | None:
    """Return the initials that are joined to a word, as in KKBOX and kpop, or None."""
    for size in (1, 2, 3):
        initials = letters[:size]
        word = letters[size:]
        if len(letters) >= 5:
            is_plain = len(word) >= 3 and is_word(word.lower())
        else:  # many acronyms of four letters end in a word by chance
            is_plain = word.lower() in read_word_sets("capitals")["headword"]
        if is_plain and not set(initials.lower()) & set("aeiou") and not is_spelled(word):
            return None if letters.lower() in read_word_sets("capitals")["spelled"] else initials
    return None


def _is_in_uppercase_phrase(letters: str, match: re.Match[str], line: Line) -> bool:
    """Return True if capitals are a word in an upper-case phrase: JUST DO IT, but not IT狗."""
    if letters.lower() not in read_word_sets("capitals")["shouted"]:
        return False
    before = _UPPERCASE_BEFORE.search(line.text, max(0, match.start() - 21), match.start())
    after = _UPPERCASE_AFTER.match(line.text, match.end())
    return any(beside and not is_spelled(beside[1]) for beside in (before, after))


def _is_in_place_name(letters: str, match: re.Match[str], line: Line) -> bool:
    """Return True if capitals are a romanised syllable near an upper-case word: FU ON STREET."""
    if not is_romanized_syllable(letters.lower()):
        return False
    if " " not in (line.character(match.start() - 1), line.character(match.end())):
        return False
    nearby = _UPPERCASE_WORD.findall(line.text[max(0, match.start() - 20) : match.end() + 20])
    return not all(map(is_spelled, nearby))


@lru_cache(maxsize=1 << 16)
def _plain_word(text: str) -> Span | None:
    """Return the span of a word whose class needs no context, as most need none, or else None."""
    if len(text) > 2 and text.isalpha() and text[1:].islower() and not is_spelled(text.lower()):
        return Span("word", text, ENGLISH)
    return None


def _word(match: re.Match[str], line: Line) -> Span:
    """Classify a word in lower or mixed case, as a word or as letters.

    Capitals inside it part words only in a long run, so YouTube stays whole.
    """
    text = match[0]
    plain = _plain_word(text)
    if plain:
        return plain
    if not text[1:].islower() and len(text) > 11 and not is_word(text.lower()):
        text = re.split("(?<=[a-z]{2})(?=[A-Z])", text[:40], maxsplit=1)[0]
    stem, apostrophe, ending = text.lower().partition("'")
    in_a_code = len(stem) == 2 and (
        line.character(match.start() - 1).isdigit() or line.character(match.end()).isdigit()
    )
    spelled = is_spelled(stem.upper() if in_a_code else stem) and not (apostrophe and ending != "s")
    initials = _initials_before_word(stem) if spelled else None
    if initials:
        return Span("letters", text[: len(initials)], ENGLISH)
    return Span("letters" if spelled else "word", text, ENGLISH)


_ROMAN = r"(?=[xvi])x{0,3}(?:ix|iv|v?i{0,3})(?<=[xvi])"

WORDS: list[SpanRule] = [
    (re.compile(r"(?<![A-Za-z])(?:v\.?s|V\.?[Ss])\.?(?![A-Za-z])"), _versus),
    (
        compile_pattern(rf"(?<![a-z0-9])(?P<short>{any_of(_STREET_TYPES)})(?:\.|(?![a-z0-9'/-]))"),
        _street_type,
    ),
    (compile_pattern(rf"(?<=\d )(?P<point>[ns][ew]?|[ew])\.?(?={STREET_AHEAD})"), _compass_point),
    (compile_pattern(rf"(?<![a-z])(?:sept|{any_of(_MONTHS)})(?![a-z])"), _short_month),
    (re.compile(r"(?<= )(?:OR|AND)(?= )"), _search_operator),
    (compile_pattern(r"(?<![a-z])no\.(?= ?\d)"), _number_sign),
    (re.compile(rf"(?<![A-Z])(?i:{_ROMAN}(?![a-z0-9']|-[a-z]))", re.ASCII), _roman),
    (re.compile(rf"(?P<letters>[A-Z]{{2,}})(?:s(?![a-z])|{_POSSESSIVE})"), _capitals),
    (re.compile(rf"[A-Za-z][a-z]*(?:[A-Z][a-z]+){{0,4}}{_POSSESSIVE}"), _word),
]
