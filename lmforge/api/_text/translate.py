"""Standard Chinese to written Cantonese: learning the rules, and applying them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lmforge.api._text.function import TextFunction
from lmforge.api._text.lines import Paths, TextBatch, read_text_batches
from lmforge.core.drops import Drops
from lmforge.core.errors import InputError
from lmforge.core.locale import YUE_HK
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.atomic import RULE_FILE, atomic_write
from lmforge.io.files import Location, find_files
from lmforge.normalize.script.convert import convert_each
from lmforge.translate import learning
from lmforge.translate.classes import DEFAULT_CLASSES
from lmforge.translate.pairs import read_pairs
from lmforge.translate.rule_file import format_rules
from lmforge.translate.rules import RuleSet
from lmforge.translate.translator import Firing, Translator, read_translator


class TextTranslator(TextFunction):
    """A function from Standard Chinese, in either script, to written Cantonese.

    Args:
        rules: A rule file, in place of the shipped rules.
        additions: A folder of additions, whose rules apply first.

    Raises:
        UserError: If the rule file cannot be read.
    """

    def __init__(self, rules: Location | None = None, *, additions: Location | None = None) -> None:
        self._translator = read_translator(rules, additions=additions)

    def _rewrite(self, texts: list[str]) -> list[str]:
        return self._translator.translate_all(convert_each(texts, YUE_HK))


def translate_text(text: str | None) -> str | None:
    """Return a string of Standard Chinese in written Cantonese, or None if it is blank.

    `TextTranslator` takes your own rules, and is faster on many strings.
    """
    return TextTranslator()(text)


class Translation(NamedTuple):
    """One record of a file, translated.

    Attributes:
        source: The record in Hong Kong's script and spelling, which firings' offsets refer to.
        text: The Cantonese.
        counted: The record's count in millionths, if the input has counts.
        firings: The rules that fired, if they were asked for.
    """

    source: str
    text: str
    counted: int | None
    firings: list[Firing] | None


def translate(
    paths: Paths,
    rules: Location | None = None,
    *,
    additions: Location | None = None,
    explain: bool = False,
    options: ReadOptions = PLAIN,
    drops: Drops | None = None,
) -> Iterator[Translation]:
    """Return an iterator over the Cantonese translation of each record in the files.

    Args:
        paths: The files, or None for standard input.
        rules: A rule file, in place of the shipped rules.
        additions: A folder of additions, whose rules apply first.
        explain: Also give the rules that fired.
        options: How to read the files: their format, encoding and columns.
        drops: A counter to which unusable records are added, by reason. Their text is empty.

    Raises:
        UserError: If a file cannot be read.
    """
    translator = read_translator(rules, additions=additions)
    batches = read_text_batches(paths, options, drops, "translate_text")
    return (each for batch in batches for each in _translate_batch(translator, batch, explain))


def _translate_batch(
    translator: Translator, batch: TextBatch, explain: bool
) -> Iterator[Translation]:
    sources = convert_each(batch.texts, YUE_HK)
    results: Sequence[tuple[str, list[Firing] | None]]
    if explain:
        results = [translator.explain(source) for source in sources]
    else:
        results = [(text, None) for text in translator.translate_all(sources)]
    for record, source, (text, firings) in zip(batch, sources, results, strict=True):
        yield Translation(source, text, record.counted, firings)


def learn_rules(
    paths: Sequence[Location],
    output: Location,
    classes: int = DEFAULT_CLASSES,
    encoding: str = "utf-8",
) -> RuleSet:
    """Learn translation rules from pairs of sentences, write the rule file, and return the rules.

    Args:
        paths: Files of Standard Chinese, a tab, and Cantonese.
        output: The rule file to write.
        classes: How many word classes the rules may name. With 0, a rule's neighbours are only
            words and the edges of clauses.
        encoding: That of the files.

    Raises:
        UserError: If a file cannot be read, no rule can be learned, or `output` is another file.
    """
    names = find_files(paths)
    pairs = [pair for name in names for pair in read_pairs(name, encoding)]
    with atomic_write(Path(output), names, RULE_FILE) as file:
        rule_set = learning.learn_rules(pairs, classes)
        if all(rule.gain is None for rule in rule_set.rules):
            raise InputError(
                "no change recurs in these pairs, so there are no rules; give more pairs"
            )
        file.write(format_rules(rule_set).encode())
    return rule_set
