"""Put records in spoken form: clean them, split prose, translate, and verbalise."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from lmforge.core.drops import Dropped
from lmforge.engine.base import Broadcast, Dataset
from lmforge.engine.cache import CachedDataset, StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import make_table
from lmforge.ngram.support import NOBODY, SUPPORTED
from lmforge.normalize.blocklist import Blocklist
from lmforge.normalize.normalizer import Normalizer, Verbalization
from lmforge.normalize.prose import split_sentences
from lmforge.pipeline.read import RawSource
from lmforge.pipeline.text_table import DROPPED, RULE_COUNT, SUPPORTED_TEXTS, TRAIN, merge_by_key
from lmforge.translate.translator import Translator

BLOCKED = Dropped("blocklist")


class TextRow(NamedTuple):
    """A row of SUPPORTED_TEXTS."""

    role: str
    text: str
    weight: int  # the column `count`, whose name a tuple has taken
    records: int
    support: int

    def with_text(self, text: str) -> "TextRow":
        return TextRow(self.role, text, self.weight, self.records, self.support)

    def dropped(self, refusal: Dropped) -> "TextRow":
        return TextRow(DROPPED, refusal.reason, 0, self.records, NOBODY)


@dataclass(frozen=True)
class SourceNormalizer:
    """All that turns one source's records into spoken form. It goes to every worker.

    Attributes:
        normalizer: The build's.
        prose: Whether to split records into sentences.
        translator: Rewrites Standard Chinese as Cantonese, if the source asks for that.
        readings: The most readings among which a training sentence's count is shared.
        blocklist: The terms for which a sentence is dropped.
    """

    normalizer: Normalizer
    prose: bool = False
    translator: Translator | None = None
    readings: int = 1
    blocklist: Blocklist = Blocklist()  # noqa: RUF009

    @property
    def identity(self) -> tuple[object, ...]:
        """Return the values that its output depends on, for a stage's key."""
        rules = self.translator and self.translator.rule_set
        return self.normalizer, self.prose, rules, self.readings, self.blocklist

    def kept(self, query: str) -> tuple[str, str] | None:
        """Return a query's written and spoken forms, untranslated, or None if it is dropped."""
        [written] = _split_and_screen(self, TextRow(TRAIN, query, 1, 1, NOBODY))
        spoken = written if written.role == DROPPED else _verbalize(self, written)[0]
        return None if spoken.role == DROPPED else (written.text, spoken.text)


def normalize_source(
    stages: StageCache, name: str, raw: RawSource, source_normalizer: SourceNormalizer
) -> CachedDataset:
    """Return the stage of a source's distinct sentences in spoken form."""

    def normalize() -> Dataset:
        normalizing = partial(_normalize_rows, stages.engine.broadcast(source_normalizer))
        rows = raw.records.data.map_batches(normalizing, SUPPORTED_TEXTS, in_python=True)
        return merge_by_key(rows, raw.groups, "role", "text")

    description = f"Normalising {name}"
    if source_normalizer.translator:
        description = f"Normalising and translating {name}"
    key = make_stage_key(__name__, raw.records.key, source_normalizer.identity)
    return stages.run("spoken", description, key, SUPPORTED_TEXTS, normalize)


def _normalize_rows(shared: Broadcast[SourceNormalizer], rows: pa.Table) -> Iterator[pa.Table]:
    source_normalizer = shared.value
    done: list[TextRow] = []
    written: list[TextRow] = []
    for row in map(TextRow, *(column.to_pylist() for column in rows.columns)):
        for sentence in _split_and_screen(source_normalizer, row):
            if sentence.role == DROPPED:
                done.append(sentence)
            else:
                written.append(sentence)
    if source_normalizer.translator:
        written, firings = _translate(source_normalizer.translator, written)
        done += firings
    for row in written:
        done += _verbalize(source_normalizer, row)
    yield make_table(SUPPORTED_TEXTS, done)


def _split_and_screen(source_normalizer: SourceNormalizer, row: TextRow) -> list[TextRow]:
    """Return the row in written form, screened. Each sentence of prose becomes a row."""
    if row.role == DROPPED:
        return [row]
    text = source_normalizer.normalizer.written(row.text)
    parts = (split_sentences(text) if source_normalizer.prose else None) or [text]
    sentences = []
    for part in parts:
        refusal = source_normalizer.normalizer.screen(part)
        if not refusal and source_normalizer.blocklist.blocks(part):
            refusal = BLOCKED
        sentences.append(row.dropped(refusal) if refusal else row.with_text(part))
    return sentences


def _translate(translator: Translator, rows: list[TextRow]) -> tuple[list[TextRow], list[TextRow]]:
    """Return the rows in Cantonese, and a row for each rule that fired, with how often."""
    # The report lists the rules that fired, and a rule can spell out much of a rare query.
    weights = [row.records if row.support == SUPPORTED else 0 for row in rows]
    firings: Counter[int] = Counter()
    texts = translator.translate_all([row.text for row in rows], weights, firings)
    translated = [row.with_text(text) for row, text in zip(rows, texts, strict=True)]
    fired = [
        TextRow(RULE_COUNT, str(translator.rules[number]), 0, times, NOBODY)
        for number, times in (+firings).items()
    ]
    return translated, fired


def _verbalize(source_normalizer: SourceNormalizer, row: TextRow) -> list[TextRow]:
    """Return a row for each reading of a written sentence, or one row for its drop."""
    max_readings = source_normalizer.readings if row.role == TRAIN else 1
    readings = source_normalizer.normalizer.readings(row.text, max_readings)
    if isinstance(readings, Dropped):
        return [row.dropped(readings)]
    if source_normalizer.blocklist.blocks(readings[0].text):
        return [row.dropped(BLOCKED)]
    return _share_count(readings, row)


def _share_count(readings: list[Verbalization], row: TextRow) -> list[TextRow]:
    """Return each reading with its share of the count. The best takes what rounding leaves."""
    best, *others = readings
    shares = [
        TextRow(row.role, other.text, int(row.weight * other.weight), 0, row.support)
        for other in others
    ]
    rest = row.weight - sum(share.weight for share in shares)
    usual = TextRow(row.role, best.text, rest, row.records, row.support)
    return [usual, *(share for share in shares if share.weight)]
