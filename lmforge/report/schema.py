"""The schemas of report.json and sweep.json.

Every string in a report has one of three types, which says why it may be shown:

- `Label`: text from the recipe or from lmforge itself, such as a source's name.
- `Quoted`: a word from text that may be private. `privacy` removes its row if few people typed it.
- `CommonQuery`: a query, or its rewrite, that `traffic.find_quotable_queries` has passed.

A test refuses any other string, so that a new field cannot leak by default.
"""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict

from lmforge.core.quoted import Quoted
from lmforge.decode.scales import Scales
from lmforge.metrics.stats import SpeechStats, TextStats

Label = Annotated[str, "label"]
CommonQuery = Annotated[str, "common query"]

TRAINING_SAMPLE = "training sample"  # the name of the test set of a recipe that has none
# The endings of the names of a test set's sentences that are in the training text, and the rest.
SEEN_PART = ", seen"
NEW_PART = ", new"


class ReportPart(BaseModel):
    """A JSON object of the report. A field that is never set is left out of the JSON."""

    model_config = ConfigDict(extra="forbid")

    def as_dict(self) -> dict[str, Any]:
        """Return the object as plain data, as its file has it."""
        return self.model_dump(mode="json", exclude_unset=True)


class QueryProfile(ReportPart):
    """What a sample of a log's queries is like.

    Attributes:
        sampled: The number of occurrences in the sample.
        kinds: How many are Chinese, English, mixed, URLs and numbers.
        lengths: For "all" and "Chinese" queries, how many have 1, 2, 3… spoken tokens.
        means: The mean of each of those lengths.
        rewrites: For each semiotic class, examples of a written form and its spoken form.
    """

    sampled: int
    kinds: dict[Label, int]
    lengths: dict[Label, list[int]]
    means: dict[Label, float | None]
    rewrites: dict[Label, list[tuple[CommonQuery, CommonQuery]]]


class DailyRecords(ReportPart):
    """A log's first and last days, and its records on each of the latest, by ISO date."""

    first: Label
    last: Label
    records: dict[Label, int]


class TopQuery(ReportPart):
    """One of a log's most frequent queries."""

    query: CommonQuery
    count: int


class RisingQuery(ReportPart):
    """A query that has become more frequent, with its counts in the recent days and before."""

    query: CommonQuery
    recent: int
    earlier: int


class UserShares(ReportPart):
    """A log's number of users, and the percent of its records from the heaviest N and from none."""

    count: int
    heaviest: dict[Label, float]
    blank: float


class Traffic(ReportPart):
    """Who typed a log, and when. `days` needs a date column, and `users` a user column."""

    days: DailyRecords | None
    top: list[TopQuery]
    recent_days: int
    rising: list[RisingQuery]
    users: UserShares | None


class WithheldCounts(ReportPart):
    """How many of a private source's distinct n-grams and words too few people typed."""

    ngrams: int
    words: int


class SourceReport(ReportPart):
    """What became of one source. A source that is an ARPA model has only a weight.

    Attributes:
        weight: Its prior weight in the mixture. It is 0 if the source was left out.
        records: The records that were read: those kept plus those dropped.
        kept: The records that were trained on.
        dropped: The other records, by reason.
        distinct: The distinct sentences among those kept.
        characters: The total length of the distinct sentences.
        rules: How often the commonest translation rules fired.
        withheld: None if the source is public.
        queries: None unless the source is a log.
        traffic: None unless the source is a log.
    """

    weight: float
    records: int | None = None
    kept: int = 0
    dropped: dict[Label, int] = {}
    distinct: int = 0
    characters: int = 0
    rules: dict[Label, int] = {}
    withheld: WithheldCounts | None = None
    queries: QueryProfile | None = None
    traffic: Traffic | None = None


class ModelReport(ReportPart):
    """The first pass's size, and how the models were mixed.

    Attributes:
        ngrams: The number of n-grams of each order.
        unpruned_ngrams: The same before pruning.
        graph_megabytes: The size of LG.fst.
        dev_sentences: The number of sentences that the weights were fitted to.
        interpolation_power: The power of Bayesian interpolation. It is 0 for linear interpolation.
        rescoring: The weight of each second-pass model, by its units.
    """

    units: Label
    words: int
    ngrams: list[int]
    unpruned_ngrams: list[int]
    graph_megabytes: float
    dev_sentences: int
    interpolation_power: float
    rescoring: dict[Label, float]


class WordsWithoutReadings(ReportPart):
    """How many of the model's words have no pronunciation, and the most frequent of them."""

    count: int
    words: list[Quoted]


class OovCount(ReportPart):
    """A test set's word that the vocabulary lacks."""

    word: Quoted
    count: int


class PerplexityReport(ReportPart):
    """A build's perplexities on one test set. The first fields are `PerplexityStats`'s.

    Attributes:
        comparable: Per Han character or Latin word, on the sentences that have no OOV.
        rescoring: The comparable perplexity of each second-pass model, and last of their mixture.
        top_oovs: The most frequent OOVs.
        sources: The perplexity of each source alone, before pruning. The seen and new parts of a
            test set have none, and nor does the training sample.
        exact: The perplexity of the exact mixture of those sources, before pruning.
        dropped: For a test set that the recipe names, its dropped records, by reason.
    """

    perplexity: float
    perplexity_with_oovs: float
    perplexity_per_word: float | None
    oov_rate: float
    hit_ratios: list[float]
    sentences: float
    words: float
    oovs: float
    logprob: float
    oov_logprob: float
    hits: list[float]

    comparable: float | None
    rescoring: dict[Label, float | None]
    top_oovs: list[OovCount]
    sources: dict[Label, float] = {}
    exact: float | None = None
    dropped: dict[Label, int] = {}


class TextTestReport(ReportPart):
    """The errors on one test set, from its typed syllables and from simulated posteriors."""

    typed: TextStats
    simulated: TextStats


class TextRecognitionReport(ReportPart):
    """Recognition without audio: the dev sentences tuned on, the scales, and each test set."""

    tuned_on: int
    scales: dict[Label, Scales]
    tests: dict[Label, TextTestReport]


class SpeechReport(ReportPart):
    """Recognition of speech: the graph's name, the dev clips tuned on, the scales, and each set."""

    graph: Label
    tuned_on: int
    scales: Scales
    tests: dict[Label, SpeechStats]


class Verdict(ReportPart):
    """The report in plain sentences: what went in, what was withheld, how good, what to check."""

    input: list[Label] = []
    privacy: list[Label] = []
    quality: list[Label] = []
    concerns: list[Label] = []


class FailedName(ReportPart):
    """A listed name that does not come out right from its syllables.

    It has at most one cause. With none, it loses to text that the report may not quote.

    Attributes:
        name: The name as its list wrote it.
        unreadable: Its characters or words that have no reading.
        loses_to_name: The listed name that comes out in its place.
        loses_to_text: The one other text that does.
    """

    name: Label
    unreadable: list[Label] = []
    loses_to_name: Label | None = None
    loses_to_text: list[Quoted] = []

    def describe_cause(self) -> str:
        """Return why the name fails, as words that follow the name."""
        if self.unreadable:
            return f"has no reading for {' '.join(self.unreadable)}; give it one in the list"
        if self.loses_to_name:
            return f"loses to the listed name {self.loses_to_name}"
        if self.loses_to_text:
            return f"loses to {self.loses_to_text[0]}"
        return "loses to other text, which decoding its syllables will show"


class NamesReport(ReportPart):
    """The check of the listed names, each of which is decoded alone and inside a query.

    Attributes:
        listed: The number of distinct names.
        strengthened: How many were given more weight than their boost asks for.
        failed: All those that are still not recognised.
    """

    listed: int
    strengthened: int
    failed: list[FailedName]


class Report(ReportPart):
    """All that was measured of one build.

    Attributes:
        names: None unless the recipe lists names.
        perplexity: By test set. One that is partly in the training text also has the parts
            "NAME, seen" and "NAME, new".
        recognition: Errors when the test text is decoded without audio.
        speech: Errors on real speech. It is None unless the recipe has an acoustic model.
        min_count: How often a private log must hold a query or word for it to be quoted.
        seconds: The time of each stage that ran.
        carried_over: The tuning that was kept from the build before.
    """

    verdict: Verdict = Verdict()
    locale: Label
    sources: dict[Label, SourceReport]
    model: ModelReport
    without_readings: WordsWithoutReadings
    names: NamesReport | None = None
    perplexity: dict[Label, PerplexityReport]
    recognition: TextRecognitionReport
    speech: SpeechReport | None
    min_count: int
    seconds: dict[Label, float] = {}
    carried_over: list[Label] = []


class SweepRow(ReportPart):
    """One model of a sweep on one test set.

    Attributes:
        input: "simulated" for text, which goes through the simulated channel, or "speech".
        perplexity: The comparable perplexity. It and the next three are for text only.
        typed_error_rate: The error rate from typed syllables, in percent.
        error_rate: The error rate from `input`, in percent.
        interval: Its 95% bootstrap interval.
        webscore: WebScore at 1, if the recipe has documents.
    """

    units: Label
    order: int
    smoothing: Label
    ngrams: int
    graph_megabytes: float
    test: Label
    input: Label
    perplexity: float | None = None
    oov_rate: float | None = None
    hit_ratios: list[float] | None = None
    typed_error_rate: float | None = None
    error_rate: float | None = None
    interval: list[float] | None = None
    webscore: float | None = None
