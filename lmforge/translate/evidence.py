"""How much evidence a rule needs.

Pairs are few and colloquial, while the text to translate is plentiful and formal. Edit distance
alone would keep "delete 或" for two free translations, and then fire on every page. So a rule's
reach in formal text is set against what the pairs have shown. The constants were set on held-out
pairs and by reading the translated Hansard.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from math import inf, log2
from typing import NamedTuple

from lmforge.translate.examples import Words
from lmforge.translate.rules import EDGE
from lmforge.translate.search import Candidate, Score
from lmforge.translate.terms import cantonese_terms


class Need(NamedTuple):
    holds: float  # examples in which the rule is right
    precision: float  # their share of the examples that it changes


_EVERYDAY = Need(2, 0.2)
_INSERTION = Need(2, 0.2)
_DELETION = Need(5, 0.55)
_TERM_DELETION = Need(4, 0.25)  # such as 嘅 or 咗, which an earlier rule wrote wherever it could
_FORMAL_TO_TERM = Need(2, 0.35)  # such as 如何 to 點樣: a Cantonese term is a likely translation
_FORMAL = Need(2, 0.5)
_IDIOM = Need(30, 0.5)  # such as 水平 to 行貨: the target is too rare to be the usual translation
_ESTABLISHED = Need(20, 0.1)  # 了 has several right translations, and its commonest is a default
_NEVER = Need(inf, 1)

_HOLDS_PER_DOUBLING = 3  # of a word's rate in formal text over its rate in the pairs
_IDIOM_RARITY = 10
_GAIN_PER_EXAMPLE = 0.15  # below this, a rule harms nearly as often as it helps
_FUNCTION_SHARE = 4e-4  # deleting a rarer word saves edits too, but only by losing its meaning


class Judge:
    """`standard`, `cantonese` and `pairs` count the words of each kind of text."""

    def __init__(
        self,
        standard: Mapping[str, float],
        cantonese: Mapping[str, float],
        pairs: Counter[str],
        split: Callable[[str], Words],
    ) -> None:
        self.standard, self.cantonese = _rates(standard), _rates(cantonese)
        self.pairs, self.pair_words, self.split = pairs, pairs.total(), split
        self._need = cache(self._find_need)

    def formality(self, word: str) -> float:
        """How many times as frequent the word is in formal text as in the pairs."""
        return self.standard(word) * self.pair_words / (self.pairs[word] + 1)

    def trusts(self, candidate: Candidate, score: Score) -> bool:
        (source, after, before), text = candidate
        # Each neighbour multiplies the rules to choose from, and so the chance of a lucky one.
        neighbours = (after is not None) + (before is not None)
        if score.gain < max(2 + neighbours, _GAIN_PER_EXAMPLE * score.fits):
            return False
        # Writers spell a final particle in many ways, so dropping it would beat every spelling.
        if not text and before in (None, EDGE, "，") and source[0] in cantonese_terms():
            return False
        holds, precision = self._need(source, text, neighbours > 0)
        if text and score.holds >= _ESTABLISHED.holds:
            precision = _ESTABLISHED.precision
        return score.holds >= max(holds + (neighbours > 0), precision * score.fits)

    def _find_need(self, source: Words, text: str, has_neighbour: bool) -> Need:
        if not source:
            return _INSERTION
        if len(source) > 1 and (not text or text in source):
            return _NEVER  # a deletion is judged as one, a word at a time
        formality = max(map(self.formality, source))
        more = _HOLDS_PER_DOUBLING * log2(max(formality, 1))
        if not text:
            if has_neighbour and source[0] in cantonese_terms():
                return _TERM_DELETION
            if has_neighbour and self.pairs[source[0]] >= _FUNCTION_SHARE * self.pair_words:
                return Need(_DELETION.holds + more, _DELETION.precision)
            return _NEVER
        target = self.split(text)
        # Terms in a source were written by earlier rules, so formal text does not show their rate.
        rate = min((self.standard(w) for w in source if w not in cantonese_terms()), default=0)
        if min(map(self.cantonese, target)) * _IDIOM_RARITY < rate:
            return _IDIOM
        if formality <= 1:
            return _EVERYDAY
        if cantonese_terms().intersection(target).difference(source):
            shortens = len(text) < len("".join(source))
            return Need(_FORMAL_TO_TERM.holds + shortens, _FORMAL_TO_TERM.precision)
        return Need(_FORMAL.holds + more, _FORMAL.precision)


def _rates(counts: Mapping[str, float]) -> Callable[[str], float]:
    total = sum(counts.values())
    return lambda word: counts.get(word, 0) / total
