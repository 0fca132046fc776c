"""Records as typed to spoken form: clean, split prose, translate, and read aloud."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from lmforge.core.drops import Dropped
from lmforge.normalize.blocklist import Blocklist
from lmforge.normalize.normalizer import Normalizer, Reading
from lmforge.normalize.prose import split_sentences
from lmforge.pipeline.engine import Shared, table
from lmforge.pipeline.stages import Stage, Stages, stage_key
from lmforge.pipeline.texts import DROPPED, NOTED, TEXTS, TRAIN
from lmforge.translate.translator import Translator

BLOCKED = Dropped("blocklist")

Record = tuple[str, str, int, int]  # a row of TEXTS


@dataclass(frozen=True)
class Speaker:
    """All that turns one source's records into spoken form. It goes to every worker."""

    normalizer: Normalizer
    prose: bool = False
    translator: Translator | None = None
    readings: int = 1
    blocklist: Blocklist = Blocklist()  # noqa: RUF009

    @property
    def identity(self) -> tuple[object, ...]:
        rules = self.translator and self.translator.rule_set
        return self.normalizer, self.prose, rules, self.readings, self.blocklist

    def kept(self, query: str) -> tuple[str, str] | None:
        """A query's written and spoken forms, before any translation, unless it is dropped."""
        [written] = _sentences(self, (TRAIN, query, 1, 1))
        spoken = written if written[0] == DROPPED else _spoken(self, written)[0]
        return None if spoken[0] == DROPPED else (written[1], spoken[1])


def speak_source(stages: Stages, name: str, records: Stage, speaker: Speaker) -> Stage:
    packages = ["normalize", "grammars", *(["translate", "tokenize"] if speaker.translator else [])]
    return stages.run(
        "spoken",
        f"Normalising {'and translating ' if speaker.translator else ''}{name}",
        stage_key(packages, records.key, speaker.identity),
        TEXTS,
        lambda: records.data.map_batches(
            partial(_speak, stages.engine.broadcast(speaker)), TEXTS
        ).sum_by_key("role", "text"),
    )


def _speak(shared: Shared[Speaker], rows: pa.Table) -> Iterator[pa.Table]:
    speaker = shared.value
    done: list[Record] = []
    written: list[Record] = []
    for record in zip(*(column.to_pylist() for column in rows.columns), strict=True):
        for sentence in _sentences(speaker, record):
            (done if sentence[0] == DROPPED else written).append(sentence)
    if speaker.translator:
        written = _translated(speaker.translator, written, done)
    for record in written:
        done += _spoken(speaker, record)
    yield table(TEXTS, done)


def _sentences(speaker: Speaker, record: Record) -> list[Record]:
    """The record's written form. Each sentence of prose is a record from here on."""
    role, text, count, records = record
    if role == DROPPED:
        return [record]
    text = speaker.normalizer.written(text)
    parts = (split_sentences(text) if speaker.prose else None) or [text]
    sentences = []
    for part in parts:
        refusal = speaker.normalizer.screen(part) or (speaker.blocklist.blocks(part) and BLOCKED)
        sentences.append(
            (DROPPED, refusal.reason, 0, records) if refusal else (role, part, count, records)
        )
    return sentences


def _translated(translator: Translator, written: list[Record], notes: list[Record]) -> list[Record]:
    firings: Counter[int] = Counter()
    texts = translator.translate_all([r[1] for r in written], [r[3] for r in written], firings)
    notes += ((NOTED, str(translator.rules[n]), 0, times) for n, times in firings.items())
    return [(old[0], text, old[2], old[3]) for old, text in zip(written, texts, strict=True)]


def _spoken(speaker: Speaker, record: Record) -> list[Record]:
    role, text, _, records = record
    readings = speaker.normalizer.readings(text, speaker.readings if role == TRAIN else 1)
    if not isinstance(readings, Dropped) and speaker.blocklist.blocks(readings[0].text):
        readings = BLOCKED
    if isinstance(readings, Dropped):
        return [(DROPPED, readings.reason, 0, records)]
    return _shared_out(readings, record)


def _shared_out(readings: list[Reading], record: Record) -> list[Record]:
    """Each reading with its share of the count. The best takes what rounding leaves."""
    role, _, count, records = record
    best, *others = readings
    shares = [(role, other.text, int(count * other.weight), 0) for other in others]
    rest = count - sum(share[2] for share in shares)
    return [(role, best.text, rest, records), *(share for share in shares if share[2])]
