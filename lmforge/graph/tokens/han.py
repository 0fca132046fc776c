"""Maps Han text to a recogniser's tokens, across scripts, variant forms and word-start marks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any

from opencc import OpenCC

from lmforge.core.han import is_han, split_mixed_tokens
from lmforge.core.locale import Locale
from lmforge.normalize.script.variants import canonicalize_variants
from lmforge.tokenize.pieces import WORD_START

# The weight of a token in the table's minor script or case, which the model outputs now and then.
SECOND_CHOICE = 0.2

# The token sequences that write some text, each with a weight. The best has the weight 1.
Tokenizations = Mapping[tuple[str, ...], float]


@cache
def _converter(name: str) -> Any:
    return OpenCC(name)


@cache
def _simplified_forms(text: str) -> frozenset[str]:
    """Return the text simplified by Hong Kong's standard and the general one, as 著 differs."""
    return frozenset(_converter(name).convert(text) for name in ("hk2s", "t2s"))


def list_other_script_forms(text: str, locale: Locale) -> frozenset[str]:
    """Return the ways in which the script that is not the locale's writes the locale's text."""
    if locale.script == "traditional":
        return _simplified_forms(text)
    return frozenset(_converter(name).convert(text) for name in ("s2hk", "s2t"))


def _strip_word_start(token: str) -> str:
    return token.removeprefix(WORD_START)


def _is_han_token(token: str) -> bool:
    text = _strip_word_start(token)
    return bool(text) and all(map(is_han, split_mixed_tokens(text)))


class HanTokenMapper:
    """Maps the locale's Han characters and words to a recogniser's tokens.

    Its length is the number of Han tokens, so it is false for a recogniser with no Chinese.

    Attributes:
        script: The script that most of the tokens are in, "traditional" or "simplified".
        max_length: The most characters that one token has.
        long_texts: The texts of the tokens that have several characters, sorted.
    """

    def __init__(self, tokens: Collection[str], locale: Locale) -> None:
        self._tokens = tokens
        self._locale = locale
        self._han_tokens = [token for token in tokens if _is_han_token(token)]
        self._has_bytes = all(f"<0x{byte:02X}>" in tokens for byte in range(0x80, 0xC0))
        self._by_text: dict[str, set[str]] = defaultdict(set)
        self._by_simplified: dict[str, set[str]] = defaultdict(set)
        for token in self._han_tokens:
            text = _strip_word_start(token)
            self._by_text[text].add(token)
            self._by_text[canonicalize_variants(text, locale)].add(token)
            for form in _simplified_forms(text):
                self._by_simplified[form].add(token)
        texts = {_strip_word_start(token) for token in self._han_tokens}
        self.script = self._detect_script(texts)
        self.max_length = max(map(len, texts), default=1)
        self.long_texts = sorted(text for text in texts if len(text) > 1)

    def __len__(self) -> int:
        return len(self._han_tokens)

    def _detect_script(self, texts: set[str]) -> str:
        """Return the script that has more texts of its own, or the locale's if they tie."""
        num_traditional = sum(text not in _simplified_forms(text) for text in texts)
        num_simplified = sum(_converter("s2t").convert(text) != text for text in texts)
        if num_traditional == num_simplified:
            return self._locale.script
        return "traditional" if num_traditional > num_simplified else "simplified"

    def as_one_token(self, text: str) -> Tokenizations:
        """Return the single tokens that write the text, in either script.

        Both scripts are looked up, because few Simplified tables have OpenCC's forms of 嗰 and 餸.
        """
        same_script = self._by_text.get(text, set())
        if self._locale.script == "simplified":
            other_script = self._by_simplified.get(text, set())
        else:
            forms = _simplified_forms(text)
            other_script = {token for form in forms for token in self._by_text.get(form, ())}
        preferred = same_script if self.script == self._locale.script else other_script
        return {
            (token,): 1.0 if token in preferred or not preferred else SECOND_CHOICE
            for token in same_script | other_script
        }

    def character(self, character: str) -> Tokenizations:
        """Return the tokens that write one character or, if it has none, its UTF-8 byte tokens."""
        ways = self.as_one_token(character)
        if ways or not self._has_bytes:
            return ways
        forms = {character}
        if self.script == "simplified":
            forms |= _simplified_forms(character)
        encodings = (tuple(f"<0x{byte:02X}>" for byte in form.encode()) for form in forms)
        return {way: 1.0 for way in encodings if all(token in self._tokens for token in way)}


class CharacterVariants:
    """Finds the characters of a vocabulary that a recogniser's text may stand for."""

    def __init__(self, characters: Iterable[str], locale: Locale) -> None:
        self._locale = locale
        self._by_form: dict[str, set[str]] = defaultdict(set)
        for character in characters:
            for form in (character, *_simplified_forms(character)):
                self._by_form[form].add(character)

    def candidates(self, text: str) -> list[Tokenizations]:
        """Return the candidates for each character of the text, such as 發 and 髮 for 发.

        The one that OpenCC would choose has the weight 1. The weights only rank the candidates.
        """
        configuration = "s2hk" if self._locale.script == "traditional" else "t2s"
        converted = canonicalize_variants(_converter(configuration).convert(text), self._locale)
        candidates: list[Tokenizations] = []
        for position, character in enumerate(text):
            forms = {
                character,
                canonicalize_variants(character, self._locale),
                *_simplified_forms(character),
            }
            variants = {variant for form in forms for variant in self._by_form.get(form, ())}
            usual = converted[position : position + 1]
            candidates.append({(v,): 1.0 if v == usual else SECOND_CHOICE for v in variants})
        return candidates
