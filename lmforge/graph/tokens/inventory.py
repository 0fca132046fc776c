"""A build's lexicon, in the units of a phone set or in another recogniser's tokens."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeVar

from lmforge.core.errors import UserError, option
from lmforge.core.han import is_han, split_mixed_tokens
from lmforge.core.locale import Locale
from lmforge.graph.lexicon_fst import Silence, join_multiword
from lmforge.graph.lg import BLANK
from lmforge.graph.oov_loop import OovLoop
from lmforge.graph.tokens.han import CharacterVariants, HanTokenMapper, Tokenizations
from lmforge.graph.tokens.latin import LatinTokenMapper
from lmforge.graph.tokens.token_table import TokenTable
from lmforge.io.files import Location
from lmforge.lexicon.lexicon import Entry, Lexicon
from lmforge.lexicon.phones import PhoneSet, get_phone_set
from lmforge.tokenize.pieces import WORD_START

MAX_TOKENIZATIONS = 4  # kept for one word or token, since its characters' choices multiply

Part = TypeVar("Part")

Inventory = PhoneSet | TokenTable


@dataclass(frozen=True)
class TokenLexicon:
    """A lexicon over an acoustic model's tokens: all that a graph needs beside the n-gram model.

    Attributes:
        tokens: The tokens in the order of their labels, with the blank first.
        lexicon: The token sequences of each word.
        silence: The token that may stand between words, if there is one.
        oov_loop: The loop that spells English words outside the vocabulary, if there is one.
        notes: What was inferred about the tokens, for the user to read.
    """

    tokens: tuple[str, ...]
    lexicon: Lexicon
    silence: Silence | None = None
    oov_loop: OovLoop | None = None
    notes: tuple[str, ...] = ()


class Coverage(NamedTuple):
    """The shares of running text that a lexicon covers, and the words it lacks, commonest first.

    `chinese` or `english` is None if the text has no words of that language.
    """

    overall: float
    chinese: float | None
    english: float | None
    missing: tuple[str, ...]

    def __str__(self) -> str:
        shares = {"Chinese": self.chinese, "English": self.english}
        details = [f"{name} {share:.2%}" for name, share in shares.items() if share is not None]
        return f"{self.overall:.2%} of the running text ({', '.join(details)})"


def check_bpe_model(
    phones: str | None, tokens: Location | None, bpe_model: Location | None
) -> None:
    """Check that a SentencePiece model comes with a token file, and with no phone set.

    Raises:
        UserError: It does not.
    """
    if bpe_model and (phones or not tokens):
        needs = " needs the same recogniser's " + option("tokens") + ", without " + option("phones")
        raise UserError(option("bpe_model") + needs)


def choose_inventory(
    default_phones: PhoneSet, phones: str | None, table: TokenTable | None
) -> Inventory:
    """Return what an acoustic model outputs, given the phone set and the tokens that a user named.

    Args:
        default_phones: The phone set that is meant if none is named.
        phones: The name of a phone set.
        table: The model's token table. Beside `phones`, it only orders that set's units.

    Returns:
        The table, unless a phone set is named or the table is just the default set's units.

    Raises:
        UserError: There is no such phone set.
    """
    if phones:
        return get_phone_set(default_phones.locale, phones)
    if table is None or table.tokens == get_graph_tokens(default_phones):
        return default_phones
    return table


def map_to_phones(
    lexicon: Lexicon, phones: PhoneSet, listed: Sequence[str] | None = None
) -> TokenLexicon:
    """Convert a lexicon to the units of a phone set.

    Args:
        lexicon: Pronunciations in base units.
        phones: The phone set.
        listed: An acoustic model's own order of the phones, with the blank first. Pronunciations
            that need a phone that it lacks are left out.

    Returns:
        The lexicon over the phones.
    """
    converted = phones.apply(lexicon)
    if not listed:
        return TokenLexicon((BLANK, *phones.units), converted)
    tokens = tuple(listed)
    known = set(tokens[1:])
    entries = tuple(entry for entry in converted.entries if known.issuperset(entry.phones))
    words = [*converted.missing, *(entry.word for entry in converted.entries)]
    return TokenLexicon(tokens, _make_lexicon(entries, words))


def map_to_tokens(words: Sequence[str], locale: Locale, token_table: TokenTable) -> TokenLexicon:
    """Write each word in a recogniser's tokens, following its script, case and pieces.

    Args:
        words: The language model's words, which need no pronunciations.
        locale: The locale that the words are written for.
        token_table: The token table.

    Returns:
        The lexicon over the tokens. It also has a multiword entry for each sequence of words that
        one token can span.

    Raises:
        UserError: The SentencePiece model is damaged, or is not this recogniser's.
    """
    tokens = token_table.graph_tokens
    characters = HanTokenMapper(set(tokens[1:]), locale)
    pieces = LatinTokenMapper(tokens[1:], token_table.bpe_model, bilingual=bool(characters))
    words_are_pieces = any(word.startswith(WORD_START) for word in words)

    @cache
    def tokenize_span(*parts: str) -> Tokenizations:
        text = "".join(parts)
        if len(parts) > 1:
            return characters.as_one_token(text)
        if is_han(text):
            return characters.character(text)
        if words_are_pieces:
            return pieces.part(text.removeprefix(WORD_START), opens=text.startswith(WORD_START))
        return pieces.word(text)

    def tokenize(word: str) -> Tokenizations:
        ways = _best_segmentations(split_mixed_tokens(word), tokenize_span, characters.max_length)
        if characters.max_length > 1 and is_han(word):
            for way, weight in list(ways.items()):
                encoded = pieces.encode("".join(way).replace(WORD_START, ""))
                if encoded:
                    # A bare ▁ may stand before any word, and Chinese needs none.
                    ways.setdefault(encoded[1:] if encoded[0] == WORD_START else encoded, weight)
        return ways

    entries = tuple(
        Entry(word, way, weight) for word in words for way, weight in tokenize(word).items() if way
    )
    oov_loop = None
    if token_table.spelling_penalty is not None:
        english = (entry.phones for entry in entries if not is_han(entry.word))
        oov_loop = pieces.oov_loop(english, token_table.spelling_penalty)
    if characters.long_texts:
        han_words = {entry.word for entry in entries if is_han(entry.word)}
        entries += tuple(_multiword_entries(han_words, characters, locale))
    silence = Silence(pieces.separator) if pieces.separator else None
    notes = _describe_tokens(characters, pieces)
    return TokenLexicon(tokens, _make_lexicon(entries, words), silence, oov_loop, notes)


def _multiword_entries(
    words: set[str], characters: HanTokenMapper, locale: Locale
) -> Iterator[Entry]:
    """Yield an entry for each sequence of words that one token writes, as 你都 does 你 and 都."""
    variants = CharacterVariants(set("".join(words)), locale)

    def as_word(*parts: str) -> Tokenizations:
        word = "".join(parts)
        return {(word,): 1.0} if word in words else {}

    texts: set[tuple[str, ...]] = set()
    for token_text in characters.long_texts:
        candidates = variants.candidates(token_text)
        texts.update(_best_segmentations(candidates, lambda choices: choices, max_span=1))
    for text in sorted(texts):
        ways = characters.as_one_token("".join(text))
        for sequence in _best_segmentations(text, as_word, len(text)):
            if len(sequence) > 1:
                for way, weight in sorted(ways.items()):
                    yield Entry(join_multiword(sequence), way, weight)


def _best_segmentations(
    parts: Sequence[Part], rewrite_span: Callable[..., Tokenizations], max_span: int
) -> dict[tuple[str, ...], float]:
    """Return the likeliest, and then shortest, ways to rewrite the parts span by span.

    `rewrite_span` is called with up to `max_span` adjacent parts.
    """
    best_by_end: list[dict[tuple[str, ...], float]] = [{(): 1.0}]
    for end in range(1, len(parts) + 1):
        ways = {
            (*prefix, *span): prefix_weight * span_weight
            for start in range(max(0, end - max_span), end)
            for span, span_weight in rewrite_span(*parts[start:end]).items()
            for prefix, prefix_weight in best_by_end[start].items()
        }
        ranked = sorted(ways, key=lambda way: (-ways[way], len(way), way))
        best_by_end.append({way: ways[way] for way in ranked[:MAX_TOKENIZATIONS]})
    return best_by_end[-1]


def _make_lexicon(entries: tuple[Entry, ...], words: Iterable[str]) -> Lexicon:
    """Return a lexicon of the entries, which lists the words that have none as missing."""
    missing = set(words) - {entry.word for entry in entries}
    return Lexicon(entries, tuple(sorted(missing)))


def _describe_tokens(characters: HanTokenMapper, pieces: LatinTokenMapper) -> tuple[str, ...]:
    chinese = f"{characters.script.capitalize()} characters" if characters else "no Chinese"
    units = "pieces" if pieces.marks_starts else "letters or words"
    english = f"{pieces.case}-case English {units}" if pieces.case else "no English"
    notes = [f"the recogniser has {chinese} and {english}"]
    if pieces.guessed:
        remedy = option("bpe_model") + " gives the exact cuts"
        notes.append("English was cut into the fewest pieces; " + remedy)
    return tuple(notes)


def measure_coverage(lexicon: Lexicon, counts: Mapping[str, float]) -> Coverage:
    """Measure how much running text a lexicon covers.

    Args:
        lexicon: A word is covered if it has an entry here.
        counts: How often each word occurs, on any scale.

    Returns:
        The covered shares, and the words that are not covered.
    """
    covered = {entry.word for entry in lexicon.entries}

    def covered_share(words: list[str]) -> float | None:
        total = math.fsum(counts[word] for word in words)
        if not total:
            return None
        return math.fsum(counts[word] for word in words if word in covered) / total

    missing = sorted(set(counts) - covered, key=lambda word: (-counts[word], word))
    return Coverage(
        overall=covered_share(list(counts)) or 0.0,
        chinese=covered_share([word for word in counts if is_han(word)]),
        english=covered_share([word for word in counts if not is_han(word)]),
        missing=tuple(missing),
    )


def get_graph_name(inventory: Inventory) -> str:
    """Return the inventory's folder under graphs/, which is also the key of its tuned scales."""
    if isinstance(inventory, PhoneSet):
        return inventory.name
    return f"tokens-{hashlib.sha256(json.dumps(inventory.tokens).encode()).hexdigest()[:12]}"


def get_graph_tokens(inventory: Inventory) -> tuple[str, ...]:
    """Return the inventory's tokens in the order of a graph's input labels, blank first."""
    return (BLANK, *inventory.units) if isinstance(inventory, PhoneSet) else inventory.graph_tokens
