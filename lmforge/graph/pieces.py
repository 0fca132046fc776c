"""How a recogniser writes English: its case, its pieces or letters, and what parts its words."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from lmforge.core.errors import UserError
from lmforge.graph.characters import SECOND_CHOICE, Ways
from lmforge.graph.speller import Speller
from lmforge.tokenize.pieces import WORD_START

_SEPARATORS = (WORD_START, "|", " ", "<space>")
_PIECE = re.compile(f"{WORD_START}?[A-Za-z']+")
# Models differ on whether a separator follows the last word, or comes before Chinese. With no
# Chinese it is all but required, or an unseen "weather" would come out as "we at her".
_NO_SEPARATOR, _NO_SEPARATOR_IN_ENGLISH = 0.01, 1e-6


class Pieces:
    """Spells lower-case words in a recogniser's tokens."""

    def __init__(self, tokens: Sequence[str], bpe_model: bytes | None, bilingual: bool) -> None:
        self._unparted = _NO_SEPARATOR if bilingual else _NO_SEPARATOR_IN_ENGLISH
        self._ranks = {token: rank for rank, token in enumerate(tokens)}
        self._latin = [token for token in tokens if _PIECE.fullmatch(token)]
        self.separator = next((token for token in _SEPARATORS if token in self._ranks), None)
        self.marks_starts = any(token.startswith(WORD_START) for token in self._latin)
        if self.marks_starts and self.separator != WORD_START:
            self.separator = None  # in such a list, | is only a character
        upper, lower = (sum(map(test, self._latin)) for test in (str.isupper, str.islower))
        self.case = "upper" if upper > lower else "lower" if lower else None
        self._has_both_cases = min(upper, lower) * 10 > max(upper, lower)
        self._model = _load(bpe_model, self._ranks) if bpe_model is not None else None

    @property
    def guessed(self) -> bool:
        """Whether words are cut into pieces without the model that the recogniser's were cut by."""
        return self.marks_starts and self._model is None

    def encode(self, text: str) -> tuple[str, ...] | None:
        """The SentencePiece model's own cut, if there is a model and the list has its pieces."""
        pieces = tuple(self._model.encode(text, out_type=str)) if self._model else ()
        return pieces if pieces and all(piece in self._ranks for piece in pieces) else None

    def word(self, word: str) -> Ways:
        ways = self.part(word, opens=True)
        if self.marks_starts or not self.separator:
            return ways
        parted = {(*way, self.separator): p for way, p in ways.items()}
        return {**parted, **{way: p * self._unparted for way, p in ways.items()}}

    def part(self, text: str, opens: bool) -> Ways:
        """Letters that open a word, or that go on with one."""
        if "'" not in self._ranks:
            text = text.replace("'", "")
        usual, other = (text.upper(), text) if self.case == "upper" else (text, text.upper())
        ways: dict[tuple[str, ...], float] = {}
        for form in dict.fromkeys((usual, text.capitalize() if opens else usual, other)):
            if (self._has_both_cases or not ways) and (way := self._cut(form, opens)):
                ways.setdefault(way, SECOND_CHOICE if ways else 1.0)
        return ways

    def _cut(self, text: str, opens: bool) -> tuple[str, ...] | None:
        if opens and (pieces := self.encode(text)):
            return pieces
        return self._fewest(WORD_START + text if opens and self.marks_starts else text)

    def _fewest(self, text: str) -> tuple[str, ...] | None:
        """The fewest pieces; of those, the earliest in the list, where the frequent ones are."""
        best: dict[int, tuple[int, float, tuple[str, ...]]] = {0: (0, 0.0, ())}
        for end in range(1, len(text) + 1):
            cuts = [
                (count + 1, rarity + math.log1p(self._ranks[piece]), (*pieces, piece))
                for start, (count, rarity, pieces) in best.items()
                if (piece := text[start:end]) in self._ranks
            ]
            if cuts:
                best[end] = min(cuts)
        return best[len(text)][2] if len(text) in best else None

    def speller(self, spellings: Iterable[Sequence[str]], penalty: float) -> Speller | None:
        """Each piece costs what its share of the known words' spellings says."""
        seen = Counter(token for spelling in spellings for token in spelling)
        in_case = str.upper if self.case == "upper" else str.lower
        usable = [token for token in self._latin if token == in_case(token)]
        total = sum(seen[token] + 1 for token in usable)
        priced = {
            token: (token.removeprefix(WORD_START).lower(), math.log(total / (seen[token] + 1)))
            for token in usable
        }
        marked = {token: price for token, price in priced.items() if token[0] == WORD_START}
        plain = {token: price for token, price in priced.items() if token not in marked}
        if not self.case:
            return None
        if self.marks_starts:
            return Speller(penalty, marked, plain, opener=self.separator)
        unclosed = -math.log(self._unparted) if self.separator else 0.0
        return Speller(penalty, plain, plain, closer=self.separator, unclosed=unclosed)


def _load(bpe_model: bytes, tokens: dict[str, int]) -> Any:
    from sentencepiece import SentencePieceProcessor

    model = SentencePieceProcessor()
    try:
        model.load_from_serialized_proto(bpe_model)
    except RuntimeError:
        raise UserError("--bpe-model is not a SentencePiece model, such as bpe.model") from None
    pieces = [model.id_to_piece(index) for index in range(len(model))]
    listed = sum(piece in tokens for piece in pieces)
    if listed < 0.8 * len(pieces):
        raise UserError(
            f"only {listed:,} of the BPE model's {len(pieces):,} pieces are among the tokens; "
            "give the two files of one recogniser"
        )
    return model
