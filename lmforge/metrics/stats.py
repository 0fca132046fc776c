"""The results of scoring a recogniser. Their fields are the keys of report.json and `--json`.

Rates are in percent, and are None where there is nothing to divide by. An interval is the two ends
of a 95% bootstrap interval.
"""

from typing import Any

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer

from lmforge.core.quoted import Quoted


class Stats(BaseModel):
    """An immutable record. A field whose default is None is left out of a dump until it is set."""

    model_config = ConfigDict(frozen=True)

    @model_serializer(mode="wrap")
    def _omit_unmeasured(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = type(self).model_fields
        return {
            name: value
            for name, value in dump(self).items()
            if value is not None or fields[name].is_required()
        }


class EditStats(Stats):
    """The errors on a set of reference tokens."""

    tokens: int
    error_rate: float | None
    interval: list[float] | None
    substitutions: int
    deletions: int
    insertions: int


class Confusion(Stats):
    """How often one token was taken for another. A deletion or insertion has an empty side."""

    reference: Quoted
    hypothesis: Quoted
    count: int


class ErrorStats(EditStats):
    """The errors on a test set.

    Attributes:
        utterances: How many were scored.
        utterance_error_rate: The share that have any error.
        oracle_error_rate: The error rate of each n-best list's best hypothesis.
        parts: The errors on each kind of token, such as "chinese" and "english".
        confusions: The commonest errors.
    """

    utterances: int
    utterance_error_rate: float | None
    oracle_error_rate: float | None
    parts: dict[str, EditStats]
    confusions: list[Confusion]


class PairedDifference(Stats):
    """The change in error rate from one system to another, on the same utterances.

    Attributes:
        difference: In points. It is negative if the second system is better.
        interval: If it holds 0, the test set does not separate the systems.
        better: How many utterances have fewer errors.
        worse: How many have more.
    """

    difference: float | None
    interval: list[float] | None
    better: int
    worse: int


class WebScoreStats(Stats):
    """How often a hypothesis finds, in its top N documents, its reference's top document.

    Attributes:
        documents: The size of the collection.
        searched: How many references find a document. The rates are shares of these.
        found_nothing: How many find none.
        at: The rate for each N.
        intervals: Its interval.
    """

    documents: int
    searched: int
    found_nothing: int
    at: dict[str, float | None]
    intervals: dict[str, list[float] | None]


class ScoreStats(ErrorStats):
    """What `score` finds in any recogniser's output. `missing` counts the absent hypotheses."""

    missing: int
    against_baseline: PairedDifference | None = None
    webscore: WebScoreStats | None = None


class Latency(Stats):
    """The time that decoding an utterance takes, in milliseconds."""

    median: float
    p95: float


class RecognitionStats(ErrorStats):
    """The errors of lmforge's own decoder on a test set, and what its second pass added.

    Attributes:
        first_pass_error_rate: The error rate before rescoring.
        rescoring: The change from the first pass to the second.
        each_model_alone: The error rate with one n-gram rescorer in place of them all, by name.
        latency_ms: Of both passes, without the acoustic model.
        webscore: Present if there are documents to search.
    """

    first_pass_error_rate: float | None
    rescoring: PairedDifference
    each_model_alone: dict[str, float | None]
    latency_ms: Latency
    webscore: WebScoreStats | None = None


class TextStats(RecognitionStats):
    """Recognition of test text, from typed syllables or from the simulated channel.

    Attributes:
        simulated: Whether the input came from the simulated channel.
        unigram_error_rate: For typed syllables, the error rate of the model's unigrams alone.
    """

    simulated: bool
    unigram_error_rate: float | None = None


class SpeechStats(RecognitionStats):
    """Recognition of real speech.

    Attributes:
        unreadable: How many clips were left out.
        audio_seconds: The length of the others.
        real_time_factor: The seconds of work on one core for each second of audio.
    """

    unreadable: int
    audio_seconds: float
    real_time_factor: float | None
