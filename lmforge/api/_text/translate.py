"""Standard Chinese to written Cantonese: learning the rules, and applying them."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lmforge.api._text.lines import iterate_records
from lmforge.core.drops import Drops
from lmforge.core.errors import UserError
from lmforge.core.locale import YUE_HK
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.atomic import RULE_FILE, atomic_write
from lmforge.io.files import Location, find_files
from lmforge.normalize.script.convert import convert
from lmforge.translate import learning
from lmforge.translate.classes import DEFAULT_CLASSES
from lmforge.translate.pairs import read_pairs
from lmforge.translate.rules import RuleSet, format_rules
from lmforge.translate.translator import Firing, read_translator

_BATCH = 1000


class Translation(NamedTuple):
    source: str  # the record in Hong Kong's script and spelling, which firings' offsets refer to
    text: str
    counted: int | None  # the record's fixed-point count, if the input has counts
    firings: list[Firing] | None


def translate(
    paths: Sequence[Location] | None,
    rules: Location | None = None,
    *,
    explain: bool = False,
    options: ReadOptions = PLAIN,
    drops: Drops | None = None,
) -> Iterator[Translation]:
    """Each record in Cantonese, by a rule file or the shipped rules. `explain` adds the firings."""
    translator = read_translator(rules)
    given = iterate_records(paths, options, drops)
    while batch := [(convert(text, YUE_HK), count) for text, count in islice(given, _BATCH)]:
        if explain:
            for source, count in batch:
                text, firings = translator.explain(source)
                yield Translation(source, text, count, firings)
        else:
            texts = translator.translate_all([source for source, _ in batch])
            for (source, count), text in zip(batch, texts, strict=True):
                yield Translation(source, text, count, None)


def learn_rules(
    paths: Sequence[Location],
    output: Location,
    classes: int = DEFAULT_CLASSES,
    encoding: str = "utf-8",
) -> RuleSet:
    """Learn from files of pairs (Standard Chinese, tab, Cantonese), and write the rule file.

    With no `classes`, a rule's neighbours are only words and the edges of clauses.
    """
    names = find_files(paths)
    pairs = [pair for name in names for pair in read_pairs(name, encoding)]
    with atomic_write(Path(output), names, RULE_FILE) as file:
        rule_set = learning.learn_rules(pairs, classes)
        if not rule_set.rules:
            raise UserError(
                "no change recurs in these pairs, so there are no rules; give more pairs"
            )
        file.write(format_rules(rule_set).encode())
    return rule_set
