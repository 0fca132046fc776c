"""Maps English words to a recogniser's tokens: its case, its pieces or letters, its separator."""

import math
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple

from lmforge.core.errors import InputError, option
from lmforge.graph.oov_loop import OovLoop
from lmforge.graph.tokens.han import SECOND_CHOICE, Tokenizations
from lmforge.tokenize.pieces import WORD_START

_SEPARATORS = (WORD_START, "|", " ", "<space>")
_LATIN_PIECE = re.compile(f"{WORD_START}?[A-Za-z']+")
_MIN_SHARED_PIECES = 0.8  # the share of a SentencePiece model's pieces that the table must have

# The weight of a word with no separator after it. Models differ on whether one follows the last
# word, or comes before Chinese. With no Chinese it is all but required, or an unseen "weather"
# would come out as "we at her".
_NO_SEPARATOR_BILINGUAL = 0.01
_NO_SEPARATOR_ENGLISH = 1e-6


class _Segmentation(NamedTuple):
    """A text cut into pieces. The least is the best: fewest pieces, and then commonest."""

    num_pieces: int
    rarity: float
    pieces: tuple[str, ...]


class LatinTokenMapper:
    """Maps lower-case English words to a recogniser's tokens.

    Args:
        tokens: The recogniser's tokens, without the blank.
        bpe_model: The content of its SentencePiece model, if it is known.
        bilingual: Whether it also has Chinese tokens.

    Attributes:
        marks_starts: Whether a word's first piece is marked with ▁.
        separator: The token that stands between words, if there is one.
        case: "upper" or "lower", as most of the Latin tokens are. None if there are none.

    Raises:
        UserError: The SentencePiece model is damaged, or is not this recogniser's.
    """

    def __init__(self, tokens: Sequence[str], bpe_model: bytes | None, bilingual: bool) -> None:
        self._no_separator_weight = _NO_SEPARATOR_BILINGUAL if bilingual else _NO_SEPARATOR_ENGLISH
        self._ranks = {token: rank for rank, token in enumerate(tokens)}
        self._latin = [token for token in tokens if _LATIN_PIECE.fullmatch(token)]
        self.marks_starts = any(token.startswith(WORD_START) for token in self._latin)
        self.separator = next((token for token in _SEPARATORS if token in self._ranks), None)
        if self.marks_starts and self.separator != WORD_START:
            self.separator = None  # in such a table, | is only a character
        num_upper = sum(token.isupper() for token in self._latin)
        num_lower = sum(token.islower() for token in self._latin)
        self.case: str | None = None
        if num_upper or num_lower:
            self.case = "upper" if num_upper > num_lower else "lower"
        self._has_both_cases = min(num_upper, num_lower) * 10 > max(num_upper, num_lower)
        self._model = None if bpe_model is None else _load_sentencepiece(bpe_model, self._ranks)

    @property
    def guessed(self) -> bool:
        """Whether words are cut into pieces by a guess, for want of the SentencePiece model."""
        return self.marks_starts and self._model is None

    def encode(self, text: str) -> tuple[str, ...] | None:
        """Return the SentencePiece model's pieces for the text, if the table has them all."""
        pieces = tuple(self._model.encode(text, out_type=str)) if self._model else ()
        return pieces if pieces and all(piece in self._ranks for piece in pieces) else None

    def word(self, word: str) -> Tokenizations:
        """Return the token sequences for a whole word, with and without any separator after it."""
        ways = self.part(word, opens=True)
        if self.marks_starts or not self.separator:
            return ways
        separated = {(*way, self.separator): weight for way, weight in ways.items()}
        bare = {way: weight * self._no_separator_weight for way, weight in ways.items()}
        return separated | bare

    def part(self, text: str, opens: bool) -> Tokenizations:
        """Return the token sequences for letters that start a word, if `opens`, or continue one."""
        if "'" not in self._ranks:
            text = text.replace("'", "")
        usual_case = text.upper() if self.case == "upper" else text
        other_case = text if self.case == "upper" else text.upper()
        capitalized = text.capitalize() if opens else usual_case
        ways: dict[tuple[str, ...], float] = {}
        for form in dict.fromkeys((usual_case, capitalized, other_case)):
            way = self._segment(form, opens)
            if way:
                ways.setdefault(way, SECOND_CHOICE if ways else 1.0)
                if not self._has_both_cases:
                    break
        return ways

    def _segment(self, text: str, starts_word: bool) -> tuple[str, ...] | None:
        """Return the SentencePiece model's pieces for the text, or failing that, the fewest."""
        pieces = self.encode(text) if starts_word else None
        if pieces:
            return pieces
        return self._fewest_pieces(WORD_START + text if starts_word and self.marks_starts else text)

    def _fewest_pieces(self, text: str) -> tuple[str, ...] | None:
        """Return the fewest pieces that make the text, preferring early, and so common, tokens."""
        best_by_end = {0: _Segmentation(0, 0.0, ())}
        for end in range(1, len(text) + 1):
            candidates = []
            for start, prefix in best_by_end.items():
                piece = text[start:end]
                if piece in self._ranks:
                    rarity = prefix.rarity + math.log1p(self._ranks[piece])
                    pieces = (*prefix.pieces, piece)
                    candidates.append(_Segmentation(len(pieces), rarity, pieces))
            if candidates:
                best_by_end[end] = min(candidates)
        return best_by_end[len(text)].pieces if len(text) in best_by_end else None

    def oov_loop(self, tokenizations: Iterable[Sequence[str]], penalty: float) -> OovLoop | None:
        """Make the out-of-vocabulary loop for these tokens.

        Args:
            tokenizations: The token sequences of the known English words. A piece's probability
                is its share of these, with add-one smoothing.
            penalty: The cost of starting an unseen word, in nats.

        Returns:
            The loop's pieces and costs, or None if the recogniser has no English.
        """
        if not self.case:
            return None
        counts = Counter(token for tokenization in tokenizations for token in tokenization)
        to_case = str.upper if self.case == "upper" else str.lower
        usable = [token for token in self._latin if token == to_case(token)]
        total = sum(counts[token] + 1 for token in usable)
        marked = {}
        unmarked = {}
        for token in usable:
            text = token.removeprefix(WORD_START).lower()
            cost = math.log(total / (counts[token] + 1))
            if token.startswith(WORD_START):
                marked[token] = (text, cost)
            else:
                unmarked[token] = (text, cost)
        if self.marks_starts:
            return OovLoop(penalty, marked, unmarked, word_start=self.separator)
        no_separator_cost = -math.log(self._no_separator_weight) if self.separator else 0.0
        return OovLoop(
            penalty, unmarked, unmarked, word_end=self.separator, unclosed=no_separator_cost
        )


def _load_sentencepiece(content: bytes, tokens: Container[str]) -> Any:
    """Load a SentencePiece model, and check that its pieces are among these tokens."""
    from sentencepiece import SentencePieceProcessor

    model = SentencePieceProcessor()
    try:
        model.load_from_serialized_proto(content)
    except RuntimeError:
        problem = option("bpe_model") + " is not a SentencePiece model, such as bpe.model"
        raise InputError(problem) from None
    pieces = [model.id_to_piece(index) for index in range(len(model))]
    num_shared = sum(piece in tokens for piece in pieces)
    if num_shared < _MIN_SHARED_PIECES * len(pieces):
        raise InputError(
            f"only {num_shared:,} of the BPE model's {len(pieces):,} pieces are among the tokens; "
            "give the two files of one recogniser"
        )
    return model
