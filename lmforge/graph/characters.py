"""How a recogniser writes each Han character: its script, its variants and its markers."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from opencc import OpenCC

from lmforge.core.han import is_han, mixed_tokens
from lmforge.core.locale import Locale
from lmforge.normalize.spelling import settle
from lmforge.tokenize.pieces import WORD_START

# Lists often hold a few characters of the other script, which the model gives now and then.
SECOND_CHOICE = 0.2

# Ways to write something in tokens, each with a probability; the best has 1.
Ways = Mapping[tuple[str, ...], float]


@cache
def _converter(name: str) -> Any:
    return OpenCC(name)


@cache
def _simplified(text: str) -> frozenset[str]:
    """By Hong Kong's standard and by the general one, which differ on a few, such as 著."""
    return frozenset(_converter(name).convert(text) for name in ("hk2s", "t2s"))


def _bare(token: str) -> str:
    return token.removeprefix(WORD_START)


class Characters:
    """Spells the locale's characters and words in a recogniser's tokens."""

    def __init__(self, tokens: Collection[str], locale: Locale) -> None:
        self._han = [t for t in tokens if _bare(t) and all(map(is_han, mixed_tokens(_bare(t))))]
        self._locale = locale
        self._has_bytes = all(f"<0x{byte:02X}>" in tokens for byte in range(0x80, 0xC0))
        self._tokens = tokens
        self._by_spelling: dict[str, set[str]] = defaultdict(set)
        self._by_simplified: dict[str, set[str]] = defaultdict(set)
        for token in self._han:
            self._by_spelling[_bare(token)].add(token)
            self._by_spelling[settle(_bare(token), locale)].add(token)
            for form in _simplified(_bare(token)):
                self._by_simplified[form].add(token)
        self.script = self._script()
        lengths = [len(_bare(token)) for token in self._han] or [1]
        self.longest = max(lengths)
        self.long_share = sum(length > 1 for length in lengths) / len(lengths)

    def __len__(self) -> int:
        return len(self._han)

    def _script(self) -> str:
        """The script that has more characters of its own in the list."""
        texts = {_bare(token) for token in self._han}
        traditional = sum(text not in _simplified(text) for text in texts)
        simplified = sum(_converter("s2t").convert(text) != text for text in texts)
        if traditional == simplified:
            return self._locale.script
        return "traditional" if traditional > simplified else "simplified"

    def as_one_token(self, text: str) -> Ways:
        """Each spelling is tried against the list: OpenCC's Simplified 嗰 and 餸 are in few."""
        own = self._by_spelling.get(text, set())
        if self._locale.script == "simplified":
            other = self._by_simplified.get(text, set())
        else:
            other = {t for form in _simplified(text) for t in self._by_spelling.get(form, ())}
        first, second = (own, other) if self.script == self._locale.script else (other, own)
        return {(t,): 1.0 if t in first or not first else SECOND_CHOICE for t in first | second}

    def character(self, character: str) -> Ways:
        if (ways := self.as_one_token(character)) or not self._has_bytes:
            return ways
        forms = {character, *_simplified(character)} if self.script == "simplified" else {character}
        spelled = (tuple(f"<0x{byte:02X}>" for byte in form.encode()) for form in forms)
        return {way: 1.0 for way in spelled if all(token in self._tokens for token in way)}
