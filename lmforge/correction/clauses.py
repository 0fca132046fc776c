"""A recognised line as clauses of spoken words, each of which knows its place in the line."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from lmforge.core.drops import Dropped
from lmforge.core.han import HAN, is_han, split_mixed_tokens
from lmforge.core.locale import Locale
from lmforge.normalize.normalizer import Normalizer
from lmforge.normalize.script.convert import convert
from lmforge.normalize.script.homophones import restore_homophones
from lmforge.normalize.script.variants import canonicalize_variants

MAX_CLAUSE_WORDS = 48  # longer clauses are cut, so that time is linear in a line's length
MAX_CHUNK_LENGTH = 40  # characters; anything longer is an address or a code, and ends the clause
MAX_ACRONYM_LENGTH = 4

# A chunk is a Han character, or a run of other letters and digits with the marks inside it. Tags
# such as <|yue|> and [noise], and the ends of sentences, are boundaries between clauses.
_CHUNK = regex.compile(
    rf"(?V1)(?P<han>[{HAN}])"
    r"|(?P<boundary><[^<>\s]{1,30}>|\[[A-Za-z_-]{1,30}\]|[。！？；!?;\t\r\n]|\.(?=\s|$))"
    rf"|[@#]?[\w--[{HAN}]]+(?:[.,:/@'’&+=?%~#\-]{{1,3}}[\w--[{HAN}]]+)*"
)
_ENGLISH_WORD = re.compile(r"[A-Za-z]+(?:['’][A-Za-z]+)?")
_LETTER = re.compile("[A-Za-z]")


class Word(NamedTuple):
    """A Han character or an English word in spoken form, and the chunk that it was read from.

    Attributes:
        text: The spoken form.
        start: The chunk's offset in the line. The words of a chunk such as `28` share it.
        end: The offset after the chunk.
        is_fixed: Whether it must stay as it is, as numbers, acronyms, codes and addresses must.
    """

    text: str
    start: int
    end: int
    is_fixed: bool = False


Clause = Sequence[Word]


def convert_script(line: str, locale: Locale) -> str:
    """Return a line in the locale's script. One that is in it already keeps its own variants."""
    # Letters are hidden from the converter, which takes some for characters typed by sound.
    hidden = _LETTER.sub(" ", line)
    converted = convert(hidden, locale, keep_homophones=True)
    if converted == canonicalize_variants(hidden, locale):
        return line
    return "".join(new if is_han(new) else old for old, new in zip(line, converted, strict=True))


def split_clauses(line: str, normalizer: Normalizer) -> list[Clause]:
    """Return the clauses of a line that is in the locale's script. They hold all of its words."""
    locale = normalizer.locale
    as_modeled = restore_homophones(canonicalize_variants(line, locale), locale)
    clauses: list[Clause] = []
    words: list[Word] = []
    for chunk in _CHUNK.finditer(as_modeled):
        if chunk["han"]:
            words.append(Word(chunk[0], *chunk.span()))
        elif chunk["boundary"] or len(chunk[0]) > MAX_CHUNK_LENGTH:
            clauses += _shorten(words)
            words = []
        else:
            spoken = _say(chunk[0], normalizer)
            is_fixed = len(spoken) > 1 or not _ENGLISH_WORD.fullmatch(chunk[0])
            words += (Word(text, *chunk.span(), is_fixed) for text in spoken)
    return [*clauses, *_shorten(words)]


def list_words(line: str, normalizer: Normalizer) -> list[str]:
    """Return the spoken words of a line in either script."""
    clauses = split_clauses(convert_script(line, normalizer.locale), normalizer)
    return [word.text for clause in clauses for word in clause]


def _say(chunk: str, normalizer: Normalizer) -> list[str]:
    """Return the spoken words of a chunk that is not Han."""
    if len(chunk) > MAX_ACRONYM_LENGTH and chunk.isalpha():
        chunk = chunk.lower()  # some recognisers write all English in capitals
    spoken = normalizer.spoken(chunk)
    return [chunk.lower()] if isinstance(spoken, Dropped) else split_mixed_tokens(spoken)


def _shorten(words: list[Word]) -> Iterator[Clause]:
    """Yield the words in clauses of at most MAX_CLAUSE_WORDS, cut at a mark or space if any."""
    start = 0
    while len(words) - start > MAX_CLAUSE_WORDS:
        limit = start + MAX_CLAUSE_WORDS
        cuts = range(limit, start + MAX_CLAUSE_WORDS // 4, -1)
        end = next((cut for cut in cuts if words[cut].start > words[cut - 1].end), limit)
        yield words[start:end]
        start = end
    if words:
        yield words[start:]
