"""Rules for the words that the pairs lack, by analogy with the rules for their characters.

The pairs teach 不 → 唔 and 看 → 睇, but may never show 不妥 or 看法, which the word list
holds whole. Such a word is translated character by character if Cantonese text prefers the result.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from lmforge.translate.examples import Words
from lmforge.translate.rules import Rule
from lmforge.translate.terms import load_cantonese_terms

_MIN_GAIN = 20  # of a character's rule; a weaker one may hold only in the pairs' idioms
_MIN_USES = 3  # of the translation, in Cantonese text


def make_analogous_rules(
    rules: Sequence[Rule],
    standard: Mapping[str, float],
    cantonese_uses: Callable[[str], float],
    split: Callable[[str], Words],
) -> Iterator[Rule]:
    """Yield a rule for each untranslated word whose characters' translation is commoner.

    Args:
        rules: The rules so far.
        standard: The Standard Chinese words.
        cantonese_uses: Gives a word's count in Cantonese text.
        split: Segments text into words.
    """
    general = [r for r in rules if len(r.source) == 1 and r.after is None and r.before is None]
    translated = {rule.source[0] for rule in general}
    by_character = {
        ord(word): "".join(rule.written())
        for rule in reversed(general)
        for word in rule.sought()
        if len(word) == 1 and (rule.gain or 0) >= _MIN_GAIN and _is_cantonese(rule)
    }
    for word in sorted(standard):
        if len(word) > 1 and word not in translated:
            text = word.translate(by_character)
            if cantonese_uses(text) > max(cantonese_uses(word), _MIN_USES):
                yield Rule((word,), split(text))


def _is_cantonese(rule: Rule) -> bool:
    """Return whether a rule writes a Cantonese term. 天 → 日 does not, and would make 天文 日文."""
    return not load_cantonese_terms().isdisjoint(rule.written())
