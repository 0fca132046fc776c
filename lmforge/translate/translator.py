"""Standard Chinese to written Cantonese, by a set of rules."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Int64s
from lmforge.core.locale import YUE_HK
from lmforge.io.files import Location, read_lines
from lmforge.normalize.additions import find_added_rules
from lmforge.normalize.script.convert import convert_each
from lmforge.tokenize.segmenter import Segmenter
from lmforge.tokenize.word_model import to_code_points
from lmforge.translate.rewriting import RuleTable, build_rule_table, rewrite
from lmforge.translate.rule_file import load_shipped_rules, parse_rules
from lmforge.translate.rules import EDGE_MARKS, Rule, RuleSet


class Firing(NamedTuple):
    """One application of a rule."""

    number: int  # the rule's place in the file, from 0
    rule: Rule
    offset: int  # of the character in the input where it acted


def make_rule_segmenter(counts: Mapping[str, float]) -> Segmenter:
    """Return the segmenter that rules are learned and applied with, for a word list.

    It has no bonus for cuts, since a word that is cut in two is open to its parts' rules.
    """
    return Segmenter({**dict.fromkeys(sorted(EDGE_MARKS), 1.0), **counts}, cut_bonus=1)


class Translator:
    """A rule-based translator from Standard Chinese to written Cantonese.

    It takes Traditional text in Hong Kong's spelling. Whatever no rule rewrites stays as it is.
    """

    def __init__(self, rule_set: RuleSet) -> None:
        self.rule_set = rule_set
        self.rules = rule_set.rules

    def __reduce__(self) -> tuple[Callable[..., "Translator"], tuple[RuleSet, ...]]:
        return Translator, (self.rule_set,)

    def translate(self, written: str) -> str:
        """Return the translation of a text."""
        return self._rewrite(written)[0]

    def explain(self, written: str) -> tuple[str, list[Firing]]:
        """Return the translation, and the rules that fired, in the order of the rule file."""
        text, fired = self._rewrite(written)
        return text, [Firing(n, self.rules[n], offset) for n, offset in sorted(fired.tolist())]

    def translate_all(
        self,
        lines: Sequence[str],
        counts: Sequence[int] | Int64s | None = None,
        firings: Counter[int] | None = None,
    ) -> list[str]:
        """Return the translation of each line, faster than `translate` would one by one.

        Args:
            lines: The texts. They may hold line breaks.
            counts: How many times each line occurs; once by default.
            firings: If given, each firing adds its line's count to the entry for the rule's number.
        """
        text, fired = self._rewrite("\n".join(lines))
        if firings is not None and len(fired):
            ends = np.cumsum([len(line) + 1 for line in lines])
            weights = np.ones(len(lines), np.int64) if counts is None else np.asarray(counts)
            totals = np.zeros(len(self.rules), np.int64)
            np.add.at(totals, fired[:, 0], weights[np.searchsorted(ends, fired[:, 1], "right")])
            firings.update({n: int(totals[n]) for n in np.flatnonzero(totals).tolist()})
        parts = text.split("\n")
        if len(parts) == len(lines):
            return parts
        rest = iter(parts)
        return ["\n".join(islice(rest, line.count("\n") + 1)) for line in lines]

    def _rewrite(self, written: str) -> tuple[str, Int64s]:
        """Return the translation, and a row of the rule's number and offset for each firing."""
        segmenter, table = self._compiled
        cut = segmenter.cut(written)
        codes, fired = rewrite(to_code_points(written), *cut, table, segmenter.model.kinds)
        return codes.tobytes().decode("utf-32-le", "surrogatepass"), fired.reshape(-1, 2)

    @cached_property
    def _compiled(self) -> tuple[Segmenter, RuleTable]:
        """The segmenter and the rule table, which share their word ids."""
        targets = dict.fromkeys(word for rule in self.rules for word in rule.written())
        for members in self.rule_set.named_classes.values():
            targets |= dict.fromkeys(members)
        sought = {word: 1.0 for rule in self.rules for word in rule.sought()}
        segmenter = make_rule_segmenter({**sought, **self.rule_set.counts})
        numbers = {word: number for number, word in enumerate({**segmenter.counts, **targets})}
        return segmenter, build_rule_table(self.rule_set, numbers)


@cache
def load_shipped_translator() -> Translator:
    """Return the translator with the shipped rules, which is made once."""
    return _ShippedTranslator(load_shipped_rules())


class _ShippedTranslator(Translator):
    """The shipped translator, which pickles by name so that an executor loads the rules once."""

    def __reduce__(self) -> tuple[Callable[..., Translator], tuple[RuleSet, ...]]:
        return load_shipped_translator, ()


def read_translator(
    path: Location | None, names: Collection[str] = (), additions: Location | None = None
) -> Translator:
    """Return a translator with the rules of a file, or with the shipped ones.

    Args:
        path: A rule file, or None.
        names: Names that it must leave as they are, in Hong Kong's script and spelling.
        additions: A user's folder of additions, whose rules apply first.

    Raises:
        InputError: If a rule file is not valid, or the folder has an unknown file.
    """
    if path is None:
        translator = load_shipped_translator()
    else:
        translator = Translator(parse_rules("\n".join(read_lines(path)), str(path)))
    added = find_added_rules(additions)
    if added:
        text = "\n".join(convert_each(list(read_lines(added)), YUE_HK, keep_homophones=True))
        translator = Translator(parse_rules(text, added, translator.rule_set))
    return Translator(translator.rule_set.protect(names)) if names else translator
