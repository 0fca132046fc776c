"""What a log is like: its languages, its lengths, and how its common queries were rewritten."""

from collections import Counter

from lmforge.core.han import is_han, split_mixed_tokens
from lmforge.normalize.spans import Span
from lmforge.pipeline.normalize import LogReadings
from lmforge.pipeline.read import RawSource
from lmforge.pipeline.text_table import TRAIN, sample_occurrences
from lmforge.report.schema import QueryProfile

KINDS = ("Chinese", "English", "mixed", "URL", "number")
MAX_LENGTH = 20  # longer queries share this length's bar
_MAX_SAMPLED = 20_000
_MAX_EXAMPLES = 4  # of each semiotic class
_UNCHANGED_CLASSES = {"han", "word", "silent"}


def profile_queries(
    raw: RawSource, readings: LogReadings, occurrences: float, quotable: list[str]
) -> QueryProfile:
    """Return the kinds and lengths of a sample of a log's queries, and examples of rewrites.

    Args:
        raw: The log, as it was typed.
        readings: How it was read.
        occurrences: The number of the log's training occurrences.
        quotable: The only queries that may serve as examples, the best first.
    """
    queries = Counter(sample_occurrences(raw.records.data, TRAIN, occurrences, _MAX_SAMPLED))
    kinds = dict.fromkeys(KINDS, 0)
    lengths: dict[str, Counter[int]] = {"all": Counter(), "Chinese": Counter()}
    for query, (written, spoken) in readings.find_kept(list(queries)).items():
        count = queries[query]
        # Most queries are said as they are written, and need not be cut into spans.
        is_plain = written == spoken
        kind = (
            _classify_text(written) if is_plain else _classify(readings.normalizer.spans(written))
        )
        kinds[kind] += count
        for group in lengths.keys() & {"all", kind}:
            lengths[group][len(split_mixed_tokens(spoken))] += count
    return QueryProfile(
        sampled=sum(kinds.values()),
        kinds=kinds,
        lengths={group: _make_histogram(counts) for group, counts in lengths.items()},
        means={group: _compute_mean(counts) for group, counts in lengths.items()},
        rewrites=_find_rewrites(quotable, readings),
    )


def _classify(spans: list[Span]) -> str:
    """Return a query's kind. It goes by what was typed, so digits are in no language."""
    if any(span.semiotic_class == "url" for span in spans):
        return "URL"
    return _classify_text("".join(span.text for span in spans if span.semiotic_class != "silent"))


def _classify_text(typed: str) -> str:
    has_english = any(letter.isalpha() and not is_han(letter) for letter in typed)
    if any(map(is_han, typed)):
        return "mixed" if has_english else "Chinese"
    return "English" if has_english else "number"


def _make_histogram(lengths: Counter[int]) -> list[int]:
    histogram = [0] * MAX_LENGTH
    for length, count in lengths.items():
        histogram[min(length, MAX_LENGTH) - 1] += count
    return histogram


def _compute_mean(lengths: Counter[int]) -> float | None:
    if not lengths:
        return None
    return round(sum(length * count for length, count in lengths.items()) / lengths.total(), 2)


def _find_rewrites(queries: list[str], readings: LogReadings) -> dict[str, list[tuple[str, str]]]:
    """Return, for each semiotic class, the written and spoken forms of a few queries with it."""
    by_class: dict[str, dict[str, tuple[str, str]]] = {}
    for written, spoken in readings.find_kept(queries).values():
        for span in readings.normalizer.spans(written) if written != spoken else ():
            if span.semiotic_class in _UNCHANGED_CLASSES:
                continue
            by_span = by_class.setdefault(span.semiotic_class, {})
            if len(by_span) < _MAX_EXAMPLES:
                by_span.setdefault(span.text, (written, spoken))
    return {name: sorted(set(by_span.values())) for name, by_span in sorted(by_class.items())}
