"""How much evidence a rule needs.

Pairs are few and colloquial, while the text to translate is plentiful and formal. Edit distance
alone would keep "delete 或" for two free translations, and then fire on every page. So a rule's
reach in formal text is set against what the pairs have shown. The constants were set on held-out
pairs and by reading the translated Hansard.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from math import inf, log2
from typing import NamedTuple

from lmforge.translate.examples import Words
from lmforge.translate.rules import EDGE
from lmforge.translate.search import Candidate, Score
from lmforge.translate.terms import load_cantonese_terms


class Need(NamedTuple):
    """The least evidence on which a kind of rule is accepted."""

    holds: float  # examples in which the rule is right
    precision: float  # their share of the examples that it changes


_EVERYDAY = Need(2, 0.2)
_INSERTION = Need(2, 0.2)
_DELETION = Need(5, 0.55)
_TERM_DELETION = Need(4, 0.25)  # such as 嘅 or 咗, which an earlier rule wrote wherever it could
_FORMAL_TO_TERM = Need(2, 0.35)  # such as 如何 to 點樣: a Cantonese term is a likely translation
_FORMAL = Need(2, 0.5)
_IDIOM = Need(30, 0.5)  # such as 水平 to 行貨: the target is too rare to be the usual translation
_COLLOQUIAL = Need(8, 0.5)  # such as 電影 to 戲: Cantonese writers mostly keep the source
_ESTABLISHED = Need(20, 0.1)  # 了 has several right translations, and its commonest is a default
_NEVER = Need(inf, 1)

_HOLDS_PER_DOUBLING = 3  # of a word's rate in formal text over its rate in the pairs
_IDIOM_RARITY = 10
_MAX_PREFERENCE = 3  # of Cantonese writers for a word over its translation
# Dictionaries give these for neutral words, but in formal speech they would offend.
_COARSE_WORD = re.compile("老母|老竇|老豆|條友|友仔|鬼佬|衰人|衰仔|爛仔|死人|八婆|瓜柴|乸")
# The pairs often say these elsewhere in the clause, but without them it means something else.
_NEVER_DELETED = frozenset("能 能夠 可 可以 唔 唔好 冇 太 畀 係 辦法 時間".split())
_GAIN_PER_EXAMPLE = 0.15  # below this, a rule harms nearly as often as it helps
_FUNCTION_SHARE = 4e-4  # deleting a rarer word saves edits too, but only by losing its meaning


class Judge:
    """The test of whether a candidate rule has enough evidence to be used on formal text.

    Args:
        standard: Word counts of Standard Chinese text.
        cantonese: Word counts of Cantonese text.
        pairs: Word counts of the Standard Chinese side of the training pairs.
        split: Segments text into words.
    """

    def __init__(
        self,
        standard: Mapping[str, float],
        cantonese: Mapping[str, float],
        pairs: Counter[str],
        split: Callable[[str], Words],
    ) -> None:
        self.standard = _relative_frequencies(standard)
        self.cantonese = _relative_frequencies(cantonese)
        self._counts = standard, cantonese
        self.pairs = pairs
        self.pair_words = pairs.total()
        self.split = split
        self._need = cache(self._find_need)

    def formality(self, word: str) -> float:
        """Return how many times as frequent a word is in formal text as in the pairs."""
        return self.standard(word) * self.pair_words / (self.pairs[word] + 1)

    def count_cantonese_uses(self, word: str) -> float:
        """Return a word's count in Cantonese text alone, which its list mixes with formal text."""
        standard, cantonese = self._counts
        return max(cantonese.get(word, 0) - standard.get(word, 0), 0)

    def _lowers_register(self, source: Words, target: Words) -> bool:
        """Return whether Cantonese writers use a content word far more than its translation."""
        if len(source) > 1 or len(source[0]) == 1:
            return False
        target_uses = min(map(self.count_cantonese_uses, target))
        return self.count_cantonese_uses(source[0]) > _MAX_PREFERENCE * (target_uses + 1)

    def trusts(self, candidate: Candidate, score: Score) -> bool:
        """Return whether a candidate rule's score is evidence enough to accept it."""
        (source, after, before), text = candidate
        # Each neighbour multiplies the rules to choose from, and so the chance of a lucky one.
        neighbor_count = 2 - (after, before).count(None)
        if score.gain < max(2 + neighbor_count, _GAIN_PER_EXAMPLE * score.fits):
            return False
        # Writers spell a final particle in many ways, so dropping it would beat every spelling.
        if not text and before in (None, EDGE, "，") and source[0] in load_cantonese_terms():
            return False
        holds, precision = self._need(source, text, neighbor_count > 0)
        if text and score.holds >= _ESTABLISHED.holds:
            precision = _ESTABLISHED.precision
        if neighbor_count:
            holds += 1
        return score.holds >= max(holds, precision * score.fits)

    def _find_need(self, source: Words, text: str, has_neighbor: bool) -> Need:
        """Return the evidence that is needed to rewrite the words `source` as `text`."""
        if not source:
            return _INSERTION
        if len(source) > 1 and (not text or text in source):
            return _NEVER  # a deletion is judged as one, a word at a time
        formality = max(map(self.formality, source))
        extra_holds = _HOLDS_PER_DOUBLING * log2(max(formality, 1))
        if not text:
            if source[0] in _NEVER_DELETED:
                return _NEVER
            if has_neighbor and source[0] in load_cantonese_terms():
                return _TERM_DELETION
            if has_neighbor and self.pairs[source[0]] >= _FUNCTION_SHARE * self.pair_words:
                return Need(_DELETION.holds + extra_holds, _DELETION.precision)
            return _NEVER
        target = self.split(text)
        if _COARSE_WORD.search(text) and not _COARSE_WORD.search("".join(source)):
            return _NEVER
        if self._lowers_register(source, target):
            return _COLLOQUIAL
        # Terms in a source were written by earlier rules, so formal text does not show their rate.
        rate = min((self.standard(w) for w in source if w not in load_cantonese_terms()), default=0)
        if min(map(self.cantonese, target)) * _IDIOM_RARITY < rate:
            return _IDIOM
        if formality <= 1:
            return _EVERYDAY
        if load_cantonese_terms().intersection(target).difference(source):
            if len(text) < len("".join(source)):
                return Need(_FORMAL_TO_TERM.holds + 1, _FORMAL_TO_TERM.precision)
            return _FORMAL_TO_TERM
        return Need(_FORMAL.holds + extra_holds, _FORMAL.precision)


def _relative_frequencies(counts: Mapping[str, float]) -> Callable[[str], float]:
    """Return a function from a word to its relative frequency, which is 0 if it is unseen."""
    total = sum(counts.values())
    return lambda word: counts.get(word, 0) / total
