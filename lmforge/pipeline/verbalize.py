"""Find the readings of a batch of records: clean them, split prose, translate, and verbalise.

A record's readings depend on its text alone. They are kept apart from its count, so that a later
build can use them again with other counts.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Bools, Int64s
from lmforge.core.drops import Dropped
from lmforge.engine.base import Broadcast
from lmforge.engine.ops import make_table
from lmforge.ngram.support import NOBODY, SUPPORTED
from lmforge.normalize.blocklist import Blocklist
from lmforge.normalize.normalizer import Normalizer
from lmforge.normalize.prose import split_sentences
from lmforge.pipeline.text_table import (
    DEV,
    DROPPED,
    RULE_COUNT,
    SUPPORTED_TEXTS,
    TEST,
    TRAIN,
    has_role,
    replace_columns,
    select_role,
)
from lmforge.translate.translator import Translator

BLOCKED = Dropped("blocklist")

_READING = pa.struct({"text": pa.string(), "dropped": pa.bool_(), "share": pa.float64()})
# Records with their written form, and the readings of each of their sentences in turn. Both are
# null for a row that is no record, such as a drop.
VERBALIZED = pa.schema(
    [*SUPPORTED_TEXTS, ("written", pa.string()), ("readings", pa.list_(_READING))]
)
# A log's queries that are kept: as typed, in written form, and in their usual reading.
TYPED = pa.schema(
    {name: pa.string() for name in ("typed", "written", "spoken")}
    | {name: pa.int64() for name in ("count", "support")}
)


class Reading(NamedTuple):
    """One way to say a sentence, or the reason to drop it.

    Attributes:
        text: The spoken form, or the reason.
        dropped: Whether the text is a reason.
        share: Its part of the sentence's count. This is 0 for a sentence's first reading, which
            takes all that the others leave.
    """

    text: str
    dropped: bool = False
    share: float = 0.0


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

    def screen(self, sentences: Sequence[str]) -> list[str | Dropped]:
        """Return each written sentence, or the reason to drop it before it is said."""
        refusals = self.normalizer.screen_each(sentences)
        return [
            refusal or self._block(text) for text, refusal in zip(sentences, refusals, strict=True)
        ]

    def verbalize(self, screened: Sequence[str | Dropped]) -> list[list[Reading]]:
        """Return the readings of each screened sentence, the usual one first."""
        texts = [text for text in screened if isinstance(text, str)]
        if self.readings == 1:
            said = map(self._to_readings, self.normalizer.verbalize_each(texts))
            return [next(said) if isinstance(s, str) else self._to_readings(s) for s in screened]
        return [self._list_readings(sentence) for sentence in screened]

    def _list_readings(self, sentence: str | Dropped) -> list[Reading]:
        if isinstance(sentence, Dropped):
            return self._to_readings(sentence)
        found = self.normalizer.readings(sentence, self.readings)
        if isinstance(found, Dropped):
            return self._to_readings(found)
        [usual] = self._to_readings(found[0].text)
        others = [Reading(text, share=weight) for text, weight in found[1:] if weight]
        return [usual] if usual.dropped else [usual, *others]

    def _to_readings(self, usual: str | Dropped) -> list[Reading]:
        usual = self._block(usual) if isinstance(usual, str) else usual
        return [Reading(usual) if isinstance(usual, str) else Reading(usual.reason, dropped=True)]

    def _block(self, text: str) -> str | Dropped:
        return BLOCKED if self.blocklist.terms and self.blocklist.blocks(text) else text


def is_record(rows: pa.Table) -> Bools:
    """Return which rows are text to be said, as opposed to drops and statistics."""
    return has_role(rows, TRAIN, DEV, TEST)


def add_readings(shared: Broadcast[SourceNormalizer], rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the rows as VERBALIZED, and a row for each translation rule that fired."""
    source_normalizer = shared.value
    rows = rows.select(SUPPORTED_TEXTS.names)
    distinct = pc.unique(rows["text"].filter(is_record(rows)))
    places = pc.if_else(is_record(rows), pc.index_in(rows["text"], distinct), None)

    written = source_normalizer.normalizer.written_each(distinct.to_pylist())
    parts = [(source_normalizer.prose and split_sentences(text)) or [text] for text in written]
    sentence_starts = [0, *accumulate(map(len, parts))]
    sentences = source_normalizer.screen(list(chain.from_iterable(parts)))
    if source_normalizer.translator:
        weights = np.repeat(_weigh_firings(rows, places, len(distinct)), np.diff(sentence_starts))
        sentences, firings = _translate(source_normalizer.translator, sentences, weights.tolist())
        yield firings

    by_sentence = source_normalizer.verbalize(sentences)
    reading_starts = np.cumsum([0, *map(len, by_sentence)])
    flat = pa.array(chain.from_iterable(by_sentence), _READING)
    readings = pa.ListArray.from_arrays(reading_starts[sentence_starts], flat)
    added = pa.array(written, pa.string()).take(places), readings.take(places)
    yield pa.table([*rows.columns, *added], schema=VERBALIZED)


def _weigh_firings(rows: pa.Table, places: pa.ChunkedArray, size: int) -> Int64s:
    """Return the records of each distinct text that count towards the rules' firings."""
    # The report lists the rules that fired, and a rule can spell out much of a rare query.
    counted = is_record(rows) & (np.asarray(rows["support"]) == SUPPORTED)
    weights = np.zeros(size, np.int64)
    np.add.at(weights, np.asarray(places.filter(counted)), np.asarray(rows["records"])[counted])
    return weights


def _translate(
    translator: Translator, sentences: list[str | Dropped], weights: list[int]
) -> tuple[list[str | Dropped], pa.Table]:
    """Return the sentences in Cantonese, and a row for each rule that fired, with how often."""
    kept = {index: text for index, text in enumerate(sentences) if isinstance(text, str)}
    firings: Counter[int] = Counter()
    texts = translator.translate_all([*kept.values()], [weights[index] for index in kept], firings)
    translated = dict(zip(kept, texts, strict=True))
    fired = (
        (RULE_COUNT, str(translator.rules[number]), 0, times, NOBODY, None, None)
        for number, times in (+firings).items()
    )
    result = [translated.get(index, sentence) for index, sentence in enumerate(sentences)]
    return result, make_table(VERBALIZED, fired)


def share_counts(rows: pa.Table) -> Iterator[pa.Table]:
    """Yield VERBALIZED rows as SUPPORTED_TEXTS in spoken form, with a row for each reading.

    Only training text shares its count. Each sentence of a record counts as a record.
    """
    yield rows.select(SUPPORTED_TEXTS.names).filter(~is_record(rows))
    lists = rows["readings"].combine_chunks()
    text, dropped, share = lists.flatten().flatten()
    rows = rows.select(SUPPORTED_TEXTS.names).take(pc.list_parent_indices(lists))

    is_first = np.asarray(share) == 0
    firsts = np.flatnonzero(is_first)
    whole = np.asarray(rows["count"])
    count = np.where(has_role(rows, TRAIN), whole * np.asarray(share), 0).astype(np.int64)
    count[firsts] = whole[firsts] - np.add.reduceat(count, firsts)
    spoken = replace_columns(
        rows,
        role=pc.if_else(dropped, DROPPED, rows["role"]),
        text=text,
        count=np.where(dropped, 0, count),
        records=np.where(is_first, rows["records"], 0),
        support=np.where(dropped, NOBODY, rows["support"]),
    )
    yield spoken.filter(is_first | (count > 0))


def select_kept(rows: pa.Table) -> pa.Table:
    """Return those of a log's VERBALIZED records that are not dropped, as TYPED."""
    rows = rows.filter(is_record(rows))
    spoken, dropped, _ = pc.list_element(rows["readings"], 0).flatten()
    columns = [rows["text"], rows["written"], spoken, rows["count"], rows["support"]]
    return pa.table(columns, schema=TYPED).filter(pc.invert(dropped))


def select_typed(rows: pa.Table) -> Iterator[pa.Table]:
    """Yield `select_kept` of the training records."""
    yield select_kept(select_role(rows, TRAIN))
