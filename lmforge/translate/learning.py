"""Learn a rule set from pairs of Standard Chinese and Cantonese sentences."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from lmforge.core.han import is_han
from lmforge.core.locale import YUE_HK
from lmforge.tokenize.segmenter import Segmenter
from lmforge.tokenize.word_list import packaged_words, shipped_words
from lmforge.translate.classes import DEFAULT_CLASSES, word_classes
from lmforge.translate.examples import Example, Pattern, Words
from lmforge.translate.rules import EDGE, EDGE_MARKS, Neighbour, RuleSet
from lmforge.translate.search import Candidate, Score, best_rules
from lmforge.translate.translator import rule_segmenter

P = dict(g0=2, g1=3, g2=4, prec=0.3, holds=2, pairw=20, cw=50, dprec=0.5, minc=5, absorb=10, dholds=4, iholds=3, k=3, rho=1, dfree=5e-5, dcls=0, hn=0.5, formal=3)


def learn_rules(pairs: Sequence[tuple[str, str]], classes: int = DEFAULT_CLASSES) -> RuleSet:
    standard = packaged_words("lmforge.translate", "standard_words")
    counts = _word_list(standard, pairs)
    segmenter = rule_segmenter(counts)
    segmented = [(segmenter.segment(s), segmenter.segment(c)) for s, c in pairs]
    rule_set = _with_classes(counts, [side for pair in segmented for side in pair], classes, standard)

    @cache
    def listed(word):
        return word in counts and is_han(word)

    @cache
    def names(word: str) -> tuple[Neighbour, ...]:
        number = rule_set.class_of(word)
        general = (None, number) if classes or number == EDGE else (None,)
        return (*general, word) if listed(word) or word in ("？", "！") else general

    @cache
    def split(target: str) -> Words:
        return tuple(segmenter.segment(target))

    uses = Counter(w for s, _ in segmented for w in s)
    ns, nu = sum(standard.values()), uses.total()
    yue = shipped_words("yue"); ny = sum(yue.values())
    from lmforge.translate.terms import cantonese_terms
    from math import log2
    terms = cantonese_terms()

    def rho(w):
        return standard.get(w, 0) / ns * nu / (uses[w] + 1)

    @cache
    def needs(source, text):
        target = split(text)
        r = min(map(rho, source), default=0)
        cant = any(w in terms for w in target)
        if source and target and min(yue.get(w, 0) for w in target) / ny * P["absorb"] < min(standard.get(w, 0) for w in source) / ns:
            return 30, .5
        if not target:
            return P["dholds"] + P["k"] * log2(max(r, 1)), P["dprec"]
        if not source:
            return P["iholds"], P["prec"]
        if r > P["rho"]:
            return (2, .6) if cant else (2 + P["k"] * log2(r / P["rho"]), .5)
        return 2, P["prec"]

    def trusted(candidate, score):
        (source, after, before), text = candidate
        n = (after is not None) + (before is not None)
        if score.gain < (P["g0"], P["g1"], P["g2"])[n]:
            return False
        if not text and not n and min(standard.get(w, 0) for w in source) / ns > P["dfree"]:
            return False
        if not text and P["dcls"] and rule_set.other_class in (after, before):
            return False
        holds, prec = needs(source, text)
        if text and score.holds >= 30:
            prec = .2
        return score.holds >= holds + n * P["hn"] and score.holds >= prec * score.fits

    examples = [Example(("", *s, ""), c, listed) for s, c in segmented]
    return replace(rule_set, rules=tuple(best_rules(examples, names, split, trusted)))


def _word_list(standard, pairs):
    counts = Counter({word: int(n) for word, n in standard.items()})
    for word, n in shipped_words(YUE_HK.language).items():
        if n >= P["minc"]:
            counts[word] += max(1, int(n) // P["cw"])
    segmenter = rule_segmenter(counts)
    used = Counter(word for pair in pairs for side in pair for word in segmenter.segment(side))
    for word, n in used.items():
        if is_han(word) and (word in counts or n > 1 or len(word) == 1):
            counts[word] += n * P["pairw"]
    return counts


def _with_classes(counts, sentences, classes, standard):
    if not classes:
        return RuleSet((), counts, {})
    uses = Counter(word for words in sentences for word in words)
    scale = uses.total() / sum(standard.values())
    clauses = [[]]
    for words in sentences:
        for word in (*words, "\n"):
            if word not in EDGE_MARKS:
                clauses[-1].append(word if uses[word] > 1 and word in counts and standard.get(word, 0) * scale < P['formal'] * uses[word] else "?")
            elif clauses[-1]:
                clauses.append([])
    found = word_classes(filter(None, clauses), classes)
    other = found.pop("?", 1)
    return RuleSet((), counts, found, other)
