"""Learn a rule set from pairs of Standard Chinese and Cantonese sentences."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

from lmforge.core.errors import UserError
from lmforge.core.han import is_han
from lmforge.core.locale import YUE_HK
from lmforge.tokenize.word_list import load_packaged_words, load_shipped_words
from lmforge.translate.analogy import make_analogous_rules
from lmforge.translate.classes import DEFAULT_CLASSES, cluster_words
from lmforge.translate.evidence import Judge
from lmforge.translate.examples import TrainingPair, Words
from lmforge.translate.opening import FORMAL_CLASS, load_opening_rules
from lmforge.translate.rules import EDGE_MARKS, MAX_CLASSES, Neighbor, Rule, RuleSet
from lmforge.translate.search import Candidate, Score, find_best_rules
from lmforge.translate.translator import Translator, make_rule_segmenter

# The word list is mostly Standard Chinese, with enough of the other two to know their words.
_CANTONESE_WEIGHT = 0.02
MIN_CANTONESE_COUNT = 5
_PAIR_WEIGHT = 20
# A word that is more formal than this has no class, so it is spared what was learned in speech.
_MAX_FORMALITY = 3
_NO_CLASS = "<no class>"
_NEIGHBOR_MARKS = ("？", "！", "，")
# Dictionaries write faan1, "back" or "again", as 翻. People type 返.
_IN_DICTIONARIES = "翻"
_AS_TYPED = "返"


def learn_rules(pairs: Sequence[tuple[str, str]], classes: int = DEFAULT_CLASSES) -> RuleSet:
    """Learn an ordered set of translation rules from parallel text.

    Args:
        pairs: Standard Chinese and Cantonese sentences, in Hong Kong's spelling and any order.
        classes: How many word classes rules may name as neighbours; 0 for none.

    Raises:
        UserError: If `classes` is negative or above the limit.
    """
    if not 0 <= classes <= MAX_CLASSES:
        raise UserError(f"cannot make {classes} word classes; ask for 0 to {MAX_CLASSES}")
    standard = load_packaged_words("lmforge.translate", "standard_words")
    cantonese = load_shipped_words(YUE_HK.language)
    pairs = [(source, _respell_faan(source, target, cantonese)) for source, target in pairs]
    opening = load_opening_rules(
        _make_word_list(standard, cantonese, (side for pair in pairs for side in pair))
    )
    counts = opening.counts
    segmenter = make_rule_segmenter(counts)

    @cache
    def split(text: str) -> Words:
        return tuple(segmenter.segment(text))

    @cache
    def listed(word: str) -> bool:
        return word in counts

    sources = list(map(split, Translator(opening).translate_all([source for source, _ in pairs])))
    targets = [split(target) for _, target in pairs]
    judge = Judge(standard, cantonese, Counter(w for words in sources for w in words), split)
    pair_counts = Counter(word for words in sources + targets for word in words)
    classable = {
        w
        for w, n in pair_counts.items()
        if n > 1 and listed(w) and judge.formality(w) < _MAX_FORMALITY
    }
    class_by_word = _cluster_words(sources + targets, classable, classes) if classes else {}
    rule_set = replace(opening, classes=class_by_word)

    @cache
    def names(word: str) -> tuple[Neighbor, ...]:
        """Return the neighbour conditions that a word satisfies: none, its class, itself."""
        itself = word if listed(word) or word in _NEIGHBOR_MARKS else None
        return tuple(dict.fromkeys((None, rule_set.class_of(word), itself)))

    examples = [
        TrainingPair(("", *s, ""), t, listed) for s, t in zip(sources, targets, strict=True)
    ]
    reversals = {(rule.target, "".join(rule.sought())) for rule in opening.rules}
    kept_words = set(opening.named_classes[FORMAL_CLASS])

    def trusts(candidate: Candidate, score: Score) -> bool:
        """Return whether a candidate has enough evidence, and does not undo an opening rule."""
        (source, _, _), text = candidate
        if (source, text) in reversals or not kept_words.isdisjoint(source):
            return False
        return judge.trusts(candidate, score)

    rules = list(find_best_rules(examples, names, split, trusts))
    rules = [*opening.rules, *_make_spelling_rules(rules, counts), *rules]
    rules += list(make_analogous_rules(rules, standard, judge.count_cantonese_uses, split))
    return replace(rule_set, rules=tuple(rules))


def _make_spelling_rules(rules: list[Rule], counts: Mapping[str, float]) -> list[Rule]:
    """Return opening rules that let what was learned about 什麼 reach Hong Kong's 甚麼."""
    translated = {rule.source for rule in rules if rule.after is None and rule.before is None}
    variants = {word: word.replace("甚麼", "什麼") for word in sorted(counts) if "甚麼" in word}
    return [Rule((word,), (usual,)) for word, usual in variants.items() if (usual,) in translated]


def _respell_faan(source: str, target: str, cantonese: Mapping[str, float]) -> str:
    """Return the target with dictionaries' 翻 ("back", "again") as the 返 that people type.

    翻 stays where it means "turn over": if the source has it too, or in a word such as 翻版.
    """

    def is_meant(i: int) -> bool:
        words = (target[max(i - 1, 0) : i + 1], target[i : i + 2])
        return any(
            cantonese.get(word, 0) > cantonese.get(word.replace(_IN_DICTIONARIES, _AS_TYPED), 0)
            for word in words
        )

    if _IN_DICTIONARIES in source:
        return target
    return "".join(
        _AS_TYPED if c == _IN_DICTIONARIES and not is_meant(i) else c for i, c in enumerate(target)
    )


def _make_word_list(
    standard: Mapping[str, float], cantonese: Mapping[str, float], sentences: Iterable[str]
) -> dict[str, float]:
    """Return the rules' word list: Standard Chinese, with Cantonese and the pairs' words added."""
    counts = dict(standard)
    for word, n in cantonese.items():
        if n >= MIN_CANTONESE_COUNT:
            counts[word] = counts.get(word, 0) + max(1, int(n * _CANTONESE_WEIGHT))
    for word, n in Counter(make_rule_segmenter(counts).segment("\n".join(sentences))).items():
        if all(map(is_han, word)) and (word in counts or n > 1 or len(word) == 1):
            counts[word] = counts.get(word, 0) + n * _PAIR_WEIGHT
    return counts


def _cluster_words(sentences: Iterable[Words], classable: set[str], count: int) -> dict[str, int]:
    """Return the classes of the words in `classable`, learned from the sentences' clauses.

    Both languages share the classes, since a sentence is part of each while rules apply.
    """
    clauses = (
        [word if word in classable else _NO_CLASS for word in clause]
        for words in sentences
        for is_edge, clause in groupby(words, EDGE_MARKS.__contains__)
        if not is_edge
    )
    return {word: n for word, n in cluster_words(clauses, count).items() if word in classable}
