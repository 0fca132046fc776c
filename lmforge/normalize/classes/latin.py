"""Latin words, acronyms and Roman numerals."""

import re

from lmforge.grammars.tables import rows, word_sets
from lmforge.normalize.classes.capitals import is_spelled, is_word
from lmforge.normalize.context import Line, Recogniser
from lmforge.normalize.spans import ENGLISH, Span, span, symbol

_MONTHS = {row["en"][:3]: row["en"] for row in rows("months")}
_POSSESSIVE = r"(?:'[A-Za-z]{1,5}(?![A-Za-z]))?"
_SHOUTED_BEFORE = re.compile(r"([A-Z]{2,20}) $")
_SHOUTED_AFTER = re.compile(r" ([A-Z]{2,20})(?![a-z])")


def _versus(found: re.Match[str], line: Line) -> Span | None:
    before, after = line.before(found.start()), line.after(found.end())
    if not (before.word and after.word):
        return None
    language = line.locale.language if before.is_han or after.is_han else ENGLISH
    return symbol(found[0], "versus", language)


def _boolean(found: re.Match[str], line: Line) -> Span | None:
    """A search operator, unless its neighbours are in capitals too."""
    shouted = (
        line.character(found.start() - 2).isupper() and line.character(found.end() + 2).isupper()
    )
    return None if shouted else Span("silent", found[0], ENGLISH)


def _number_sign(found: re.Match[str], line: Line) -> Span:
    return symbol(found[0], "number", ENGLISH)


def _saint_or_street(found: re.Match[str], line: Line) -> Span | None:
    before, after = line.before(found.start()), line.after(found.end())
    if before.is_latin and (before.word[-2:] in ("st", "nd", "rd", "th") or not after.word):
        return span("name", found[0], ENGLISH, spoken="street")
    return span("name", found[0], ENGLISH, spoken="saint|street") if after.is_latin else None


def _short_month(found: re.Match[str], line: Line) -> Span | None:
    """Dec 25 and 25 Dec, but not Jan Lamb."""
    if (
        line.before(found.start()).word.isdigit()
        or line.after(found.end()).word.isdigit()
        or line.last_kind == "ordinal"
    ):
        return span("name", found[0], ENGLISH, spoken=_MONTHS[found[0][:3].lower()])
    return None


def _roman(found: re.Match[str], line: Line) -> Span | None:
    """Diablo IV and 第II期 are numbered; Xi, Model X and IV drip are not."""
    numeral = found[0].upper()
    before, after = line.before(found.start()), line.after(found.end())
    is_cued = bool(before.cues & {"numbered", "monarch", "ordinal"})
    if line.character(found.start() - 1).isdigit() and found[0] not in ("ii", "iii", "II", "III"):
        return None
    is_plain = found[0] in ("ii", "iii", "vii", "viii") or (len(numeral) > 1 and found[0].isupper())
    is_item = line.character(found.start() - 1) in "(（" and line.character(found.end()) in ")）"
    is_named = (
        found[0].islower()
        or before.word.isalnum()
        or (after.is_han and not after.spaced and bool(after.cues))
    )
    if not (
        is_cued
        or (is_item and numeral != "X")
        or (is_plain and is_named and numeral not in ("XX", "XXX"))
    ):
        return None
    if found[0] in ("i", "I") and after.is_latin:
        return None
    if "monarch" in before.cues:
        return span("regnal", found[0], ENGLISH, numeral=numeral)
    in_chinese = line.has_han and not (before.is_latin and (after.is_latin or is_cued))
    return span("roman", found[0], line.locale.language if in_chinese else ENGLISH, numeral=numeral)


def _capitals(found: re.Match[str], line: Line) -> Span:
    """DSE, MIRROR, the GPT of ChatGPT. In XMLParser the last capital starts the next word."""
    letters, text = found["letters"], found[0]
    runs_on = text == letters and "a" <= line.character(found.end()) <= "z"
    if runs_on and len(letters) > 2 and letters.lower() not in word_sets("capitals")["spelled"]:
        text = letters = letters[:-1]
    elif is_spelled(letters) and (initials := _initials_before_word(letters)):
        return Span("letters", initials, ENGLISH)
    spelled = is_spelled(letters) and not _is_shouted(letters, found, line)
    if "'" in text and text[len(letters) :].lower() != "'s":
        spelled = False  # I'M, WE'RE
    return Span("letters" if spelled else "word", text, ENGLISH)


def _initials_before_word(letters: str) -> str | None:
    """The KK of KKBOX."""
    for size in (1, 2, 3):
        initials, word = letters[:size], letters[size:]
        is_plain = len(word) >= 3 and len(letters) >= 5 and is_word(word.lower())
        if is_plain and not set(initials) & set("AEIOU") and not is_spelled(word):
            return None if letters.lower() in word_sets("capitals")["spelled"] else initials
    return None


def _is_shouted(letters: str, found: re.Match[str], line: Line) -> bool:
    """IT is an acronym in IT狗, and a word in JUST DO IT."""
    if letters.lower() not in word_sets("capitals")["shouted"]:
        return False
    before = _SHOUTED_BEFORE.search(line.text, max(0, found.start() - 21), found.start())
    after = _SHOUTED_AFTER.match(line.text, found.end())
    return any(beside and not is_spelled(beside[1]) for beside in (before, after))


def _word(found: re.Match[str], line: Line) -> Span:
    """A word. Capitals inside it part words only in a long run: YouTube stays whole."""
    text = found[0]
    if not text[1:].islower() and len(text) > 11 and not is_word(text.lower()):
        text = re.split("(?<=[a-z]{2})(?=[A-Z])", text[:40], maxsplit=1)[0]
    stem, apostrophe, ending = text.lower().partition("'")
    in_a_code = len(stem) == 2 and (
        line.character(found.start() - 1).isdigit() or line.character(found.end()).isdigit()
    )
    spelled = is_spelled(stem.upper() if in_a_code else stem) and not (apostrophe and ending != "s")
    return Span("letters" if spelled else "word", text, ENGLISH)


_ROMAN = r"(?=[xvi])x{0,3}(?:ix|iv|v?i{0,3})(?<=[xvi])"

WORDS: list[Recogniser] = [
    (re.compile(r"(?<![A-Za-z])(?:v\.?s|V\.?[Ss])\.?(?![A-Za-z])"), _versus),
    (re.compile(r"(?<![A-Za-z0-9])[Ss]t(?:\.|(?= |$))"), _saint_or_street),
    (
        re.compile(rf"(?<![a-z])(?:sept|{'|'.join(_MONTHS)})(?![a-z])", re.IGNORECASE | re.ASCII),
        _short_month,
    ),
    (re.compile(r"(?<= )(?:OR|AND)(?= )"), _boolean),
    (re.compile(r"(?<![a-z])no\.(?= ?\d)", re.IGNORECASE), _number_sign),
    (re.compile(rf"(?<![A-Z])(?i:{_ROMAN}(?![a-z0-9']|-[a-z]))", re.ASCII), _roman),
    (re.compile(rf"(?P<letters>[A-Z]{{2,}})(?:s(?![a-z])|{_POSSESSIVE})"), _capitals),
    (re.compile(rf"[A-Za-z][a-z]*(?:[A-Z][a-z]+){{0,4}}{_POSSESSIVE}"), _word),
]
