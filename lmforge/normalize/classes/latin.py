"""Latin words, acronyms and Roman numerals."""

import re

from lmforge.grammars.tables import rows, word_sets
from lmforge.normalize.classes.capitals import is_spelled, is_word
from lmforge.normalize.classes.patterns import any_of, pattern
from lmforge.normalize.context import Line, Neighbour, Recogniser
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
    beside = line.before(found.start()), line.after(found.end())
    if line.last_kind == "ordinal" or any(neighbour.word.isdigit() for neighbour in beside):
        return span("name", found[0], ENGLISH, spoken=_MONTHS[found[0][:3].lower()])
    return None


def _roman(found: re.Match[str], line: Line) -> Span | None:
    before, after = line.before(found.start()), line.after(found.end())
    if not _is_numeral(found, line, before, after):
        return None
    numeral = found[0].upper()
    if "monarch" in before.cues:
        return span("regnal", found[0], ENGLISH, numeral=numeral)
    in_english = (
        not line.has_han or "numbered" in before.cues or (before.is_latin and after.is_latin)
    )
    return span("roman", found[0], ENGLISH if in_english else line.locale.language, numeral=numeral)


def _is_numeral(found: re.Match[str], line: Line, before: Neighbour, after: Neighbour) -> bool:
    """Diablo IV, 第II期 and (iv) are numbered; Xi, Model X and IV drip are not."""
    text, previous = found[0], line.character(found.start() - 1)
    if text in ("ii", "iii", "vii", "viii"):
        return True
    if previous.isdigit():  # 12V and 4X
        return text in ("II", "III")
    if previous in "(（" and line.character(found.end()) in ")）":
        return text not in "xX"
    if before.cues & {"numbered", "monarch", "ordinal"}:
        return not (text in "iI" and after.is_latin)
    has_a_noun = before.word.isalnum() or (after.is_han and bool(after.cues) and not after.spaced)
    return has_a_noun and text.isupper() and len(text) > 1 and text not in ("XX", "XXX")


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
    (pattern(rf"(?<![a-z])(?:sept|{any_of(_MONTHS)})(?![a-z])"), _short_month),
    (re.compile(r"(?<= )(?:OR|AND)(?= )"), _boolean),
    (pattern(r"(?<![a-z])no\.(?= ?\d)"), _number_sign),
    (re.compile(rf"(?<![A-Z])(?i:{_ROMAN}(?![a-z0-9']|-[a-z]))", re.ASCII), _roman),
    (re.compile(rf"(?P<letters>[A-Z]{{2,}})(?:s(?![a-z])|{_POSSESSIVE})"), _capitals),
    (re.compile(rf"[A-Za-z][a-z]*(?:[A-Z][a-z]+){{0,4}}{_POSSESSIVE}"), _word),
]
