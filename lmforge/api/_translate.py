"""Standard Chinese to written Cantonese: learning the rules, and applying them."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lmforge.api._lines import records
from lmforge.core.drops import Drops
from lmforge.core.errors import UserError, located
from lmforge.core.locale import YUE_HK
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.atomic import RULE_FILE, replacing_file
from lmforge.io.files import Location, find_files
from lmforge.io.side_tables import Cells, Schema, parse_rows, read_table
from lmforge.normalize.script.convert import convert
from lmforge.pipeline.tables import read_translator
from lmforge.translate import learning
from lmforge.translate.classes import DEFAULT_CLASSES
from lmforge.translate.rules import RuleSet, format_rules
from lmforge.translate.terms import cantonese_terms
from lmforge.translate.translator import Firing

LONGEST_SENTENCE = 500  # characters; aligning a pair takes time in the square of its length
_BATCH = 1000
_PAIRS = Schema(
    "write Standard Chinese, a tab, and its Cantonese",
    required={
        "standard": "standard_chinese mandarin zh cmn source 書面語 普通話",
        "cantonese": "yue target 粵語 廣東話 口語",
    },
    place=lambda cells: dict(zip(("standard", "cantonese"), cells, strict=False)),
)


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
    given = records(paths, options, drops)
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
    with replacing_file(Path(output), names, RULE_FILE) as file:
        rule_set = learning.learn_rules(pairs, classes)
        if not rule_set.rules:
            raise UserError(
                "no change recurs in these pairs, so there are no rules; give more pairs"
            )
        file.write(format_rules(rule_set).encode())
    return rule_set


def read_pairs(path: str | Path, encoding: str = "utf-8") -> list[tuple[str, str]]:
    """Return a file's pairs of Standard Chinese and Cantonese, in Hong Kong's script."""
    pairs = [pair for _, pair in parse_rows(read_table(path, _PAIRS, encoding), _parse_pair, path)]
    if not pairs:
        raise located("there are no pairs; write Standard Chinese, a tab, and Cantonese", str(path))
    terms = cantonese_terms()
    first, second = (sum(c in terms for pair in pairs for c in pair[side]) for side in (0, 1))
    if first > 2 * second + 5:
        raise located("the Cantonese is in the first column; swap the columns", str(path))
    return pairs


def _parse_pair(cells: Cells) -> tuple[str, str]:
    if not (cells.get("standard") and cells.get("cantonese")):
        raise UserError(_PAIRS.layout)
    if max(map(len, cells.values())) > LONGEST_SENTENCE:
        remedy = "give a sentence on each line"
        raise UserError(f"a side may have {LONGEST_SENTENCE} characters; {remedy}")
    return convert(cells["standard"], YUE_HK), convert(cells["cantonese"], YUE_HK)
