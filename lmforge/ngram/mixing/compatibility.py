"""Check that models write their words alike. If not, their mixture lists each word twice over."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from lmforge.core.errors import UserError
from lmforge.core.han import is_han
from lmforge.core.vocabulary import SPECIAL_WORDS
from lmforge.ngram.backoff import to_probabilities
from lmforge.ngram.model import NgramModel

_RARE_BIG5 = b"\xc7"  # from here on Big5 has rare characters, among them simplified ones
_TELLING = 0.02  # the share of a model's unigram weight that must show a trait for it to count


class Trait(NamedTuple):
    """A way to write words, such as in upper case.

    A model plainly has it if its share of the words that tell is above `high`, and plainly lacks it
    below `low`. Those words must have `telling` of the unigram probability.
    """

    name: str
    shown_by: Callable[[str], bool | None]  # None for a word that does not tell
    low: float
    high: float
    with_it: str
    without_it: str
    telling: float = _TELLING


def _simplified(word: str) -> bool | None:
    if not is_han(word):
        return None
    in_gb = all(character.encode("gb2312", "ignore") for character in word)
    in_big5 = all(b"" < character.encode("big5", "ignore") < _RARE_BIG5 for character in word)
    return in_gb if in_gb != in_big5 else None


def _upper_case(word: str) -> bool | None:
    return None if len(word) < 2 or word.lower() == word.upper() else word.isupper()


def _han_word(word: str) -> bool | None:
    return len(word) > 1 if is_han(word) else None


def _letter(word: str) -> bool | None:
    return len(word) == 1 if word.lower() != word.upper() else None


def _piece(word: str) -> bool:
    return word.startswith(("▁", "##")) or word.endswith("@@")


_TRAITS = (
    Trait("script", _simplified, 0.15, 0.85, "Simplified characters", "Traditional characters"),
    Trait("case", _upper_case, 0.1, 0.9, "upper case", "lower case"),
    Trait("units", _han_word, 0.01, 0.2, "Chinese words", "single characters"),
    Trait("units", _letter, 0.5, 0.99, "single letters", "whole words", telling=0.5),
    Trait("units", _piece, 0.001, 0.1, "subword pieces", "whole words"),
)


def get_unigram_weights(model: NgramModel) -> dict[str, float]:
    """Return each word's unigram probability."""
    weights = to_probabilities(model.levels[0].logprobs).tolist()
    return dict(zip(model.vocabulary.words, weights, strict=True))


def check_alike(sources: Mapping[str, Mapping[str, float]], remedy: str = "") -> None:
    """Refuse sources, each a name and its words' weights, that plainly differ in a trait."""
    for trait in _TRAITS:
        shares = {name: _share(trait, words) for name, words in sources.items()}
        told = {name: share for name, share in shares.items() if share is not None}
        having = [name for name, share in told.items() if share > trait.high]
        lacking = [name for name, share in told.items() if share < trait.low]
        if having and lacking:
            raise UserError(
                f"the models differ in {trait.name}: {having[0]} has {trait.with_it}, and "
                f"{lacking[0]} has {trait.without_it}; train them on text that was normalised "
                "and tokenised alike" + remedy
            )


def _share(trait: Trait, words: Mapping[str, float]) -> float | None:
    weights = {True: 0.0, False: 0.0, None: 0.0}
    for word, weight in words.items():
        if word not in SPECIAL_WORDS:
            weights[trait.shown_by(word)] += weight
    telling = weights[True] + weights[False]
    return weights[True] / telling if telling > trait.telling * sum(weights.values()) else None
