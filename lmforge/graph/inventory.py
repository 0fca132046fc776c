"""A build's words, spelled in the tokens of a phone set or of another recogniser."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from lmforge.core.errors import UserError
from lmforge.core.han import is_han, mixed_tokens
from lmforge.core.locale import Locale
from lmforge.graph.characters import Characters, Ways
from lmforge.graph.compile import BLANK
from lmforge.graph.pieces import Pieces
from lmforge.graph.recogniser import Recogniser
from lmforge.graph.speller import Speller
from lmforge.graph.spellings import Silence
from lmforge.lexicon.lexicon import Entry, Lexicon
from lmforge.lexicon.phones import PhoneSet
from lmforge.tokenize.pieces import WORD_START

MOST_SPELLINGS = 4  # of one word, whose characters' choices multiply
MOST_UNUSABLE = 0.1  # of a recogniser's Chinese tokens, for having more characters than any word


@dataclass(frozen=True)
class Spelled:
    """All that a graph needs beside the model. `notes` are for the user to read."""

    tokens: tuple[str, ...]
    lexicon: Lexicon
    silence: Silence | None = None
    speller: Speller | None = None
    notes: tuple[str, ...] = ()


class Coverage(NamedTuple):
    """The shares of running text that have a spelling, and the words without, commonest first."""

    overall: float
    chinese: float | None
    english: float | None
    missing: tuple[str, ...]

    def __str__(self) -> str:
        shares = {"Chinese": self.chinese, "English": self.english}
        apart = ", ".join(f"{name} {s:.2%}" for name, s in shares.items() if s is not None)
        return f"{self.overall:.2%} of the running text ({apart})"


def in_phones(lexicon: Lexicon, phones: PhoneSet, listed: Sequence[str] | None = None) -> Spelled:
    """`listed` is a recogniser's own numbering of the phones, blank first. It may lack some."""
    tokens = tuple(listed or (BLANK, *phones.units))
    spelled, known = phones.apply(lexicon), set(tokens[1:])
    entries = tuple(entry for entry in spelled.entries if known.issuperset(entry.phones))
    return Spelled(
        tokens, _lexicon(entries, [*spelled.missing, *(e.word for e in spelled.entries)])
    )


def in_tokens(words: Sequence[str], locale: Locale, recogniser: Recogniser) -> Spelled:
    """Each word in the recogniser's script, case and pieces."""
    tokens = recogniser.graph_tokens
    characters = Characters(set(tokens[1:]), locale)
    pieces = Pieces(tokens[1:], recogniser.bpe_model, bilingual=bool(characters))
    han_words = [word for word in words if is_han(word)]
    if characters.long_share > MOST_UNUSABLE and {*map(len, han_words)} == {1}:
        raise UserError(
            f"{characters.long_share:.0%} of the recogniser's Chinese tokens have several "
            'characters, which a model of characters cannot follow; build with units = "word"'
        )
    already_cut = any(word.startswith(WORD_START) for word in words)

    @cache
    def spell_span(*parts: str) -> Ways:
        text = "".join(parts)
        if len(parts) > 1:
            return characters.as_one_token(text)
        if is_han(text):
            return characters.character(text)
        if already_cut:
            return pieces.part(text.removeprefix(WORD_START), opens=text.startswith(WORD_START))
        return pieces.word(text)

    def spell(word: str) -> Ways:
        ways = _best_cuts(mixed_tokens(word), spell_span, characters.longest)
        if characters.longest > 1 and is_han(word):
            for way, probability in list(ways.items()):
                if cut := pieces.encode("".join(way).replace(WORD_START, "")):
                    # A bare ▁ may stand before any word, and Chinese needs none.
                    ways.setdefault(cut[cut[0] == WORD_START :], probability)
        return ways

    entries = tuple(Entry(w, way, p) for w in words for way, p in spell(w).items() if way)
    speller = None
    if recogniser.spelling_penalty is not None:
        english = (entry.phones for entry in entries if not is_han(entry.word))
        speller = pieces.speller(english, recogniser.spelling_penalty)
    silence = Silence(pieces.separator) if pieces.separator else None
    return Spelled(tokens, _lexicon(entries, words), silence, speller, _notes(characters, pieces))


def _best_cuts(
    parts: Sequence[str], spell_span: Callable[..., Ways], longest: int
) -> dict[tuple[str, ...], float]:
    """The likeliest and then the shortest ways to write the parts, at most `longest` at a time."""
    best: list[dict[tuple[str, ...], float]] = [{(): 1.0}]
    for end in range(1, len(parts) + 1):
        ways = {
            (*before, *span): p * q
            for start in range(max(0, end - longest), end)
            for span, q in spell_span(*parts[start:end]).items()
            for before, p in best[start].items()
        }
        ranked = sorted(ways, key=lambda way: (-ways[way], len(way), way))
        best.append({way: ways[way] for way in ranked[:MOST_SPELLINGS]})
    return best[-1]


def _lexicon(entries: tuple[Entry, ...], words: Iterable[str]) -> Lexicon:
    return Lexicon(entries, tuple(sorted({*words} - {entry.word for entry in entries})))


def _notes(characters: Characters, pieces: Pieces) -> tuple[str, ...]:
    chinese = f"{characters.script.capitalize()} characters" if characters else "no Chinese"
    units = "pieces" if pieces.marks_starts else "letters or words"
    english = f"{pieces.case}-case English {units}" if pieces.case else "no English"
    notes = [f"the recogniser has {chinese} and {english}"]
    if pieces.guessed:
        notes.append("English was cut into the fewest pieces; --bpe-model gives the exact cuts")
    if characters.longest > 1:
        notes.append("tokens of several Han characters are used only inside a word of the model")
    return tuple(notes)


def coverage(lexicon: Lexicon, counts: Mapping[str, float]) -> Coverage:
    spelled = {entry.word for entry in lexicon.entries}

    def share(words: list[str]) -> float | None:
        total = math.fsum(counts[word] for word in words)
        return math.fsum(counts[w] for w in words if w in spelled) / total if total else None

    return Coverage(
        share(list(counts)) or 0.0,
        share([word for word in counts if is_han(word)]),
        share([word for word in counts if not is_han(word)]),
        tuple(sorted(set(counts) - spelled, key=lambda word: (-counts[word], word))),
    )
