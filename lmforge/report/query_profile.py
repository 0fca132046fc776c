"""What a log is like: its languages, its lengths, and how its common queries were rewritten."""

from collections import Counter

from lmforge.core.han import is_han, split_mixed_tokens
from lmforge.metrics.error_rate import Metrics
from lmforge.normalize.spans import Span
from lmforge.pipeline.normalize import SourceNormalizer
from lmforge.pipeline.read import RawSource
from lmforge.pipeline.text_table import TRAIN, sample_occurrences

KINDS = ("Chinese", "English", "mixed", "URL", "number")
MAX_LENGTH = 20  # longer queries share this length's bar
_SAMPLED = 20_000
_EXAMPLES = 4
_UNCHANGED = {"han", "word", "silent"}


def profile_queries(
    raw: RawSource, source_normalizer: SourceNormalizer, occurrences: float, quotable: list[str]
) -> Metrics:
    """Return the kinds and lengths of a sample of the queries, and rewrites of `quotable` ones."""
    queries = Counter(sample_occurrences(raw.records.data, TRAIN, occurrences, _SAMPLED))
    return _shapes(queries, source_normalizer) | {
        "rewrites": _rewrites(quotable, source_normalizer)
    }


def _shapes(queries: Counter[str], source_normalizer: SourceNormalizer) -> Metrics:
    kinds = dict.fromkeys(KINDS, 0)
    lengths = {"all": [0] * MAX_LENGTH, "Chinese": [0] * MAX_LENGTH}
    totals = dict.fromkeys(lengths, 0)
    for query, times in queries.items():
        if forms := source_normalizer.kept(query):
            kind, length = (
                _kind(source_normalizer.normalizer.spans(forms[0])),
                len(split_mixed_tokens(forms[1])),
            )
            kinds[kind] += times
            for group in lengths.keys() & {"all", kind}:
                lengths[group][min(length, MAX_LENGTH) - 1] += times
                totals[group] += times * length
    means = {g: round(totals[g] / n, 2) if (n := sum(lengths[g])) else None for g in lengths}
    return {"sampled": sum(kinds.values()), "kinds": kinds, "lengths": lengths, "means": means}


def _kind(spans: list[Span]) -> str:
    """By what was typed, so digits make no query Chinese or English."""
    if any(span.semiotic_class == "url" for span in spans):
        return "URL"
    typed = "".join(span.text for span in spans if span.semiotic_class != "silent")
    chinese = any(map(is_han, typed))
    english = any(letter.isalpha() and not is_han(letter) for letter in typed)
    return ("mixed" if english else "Chinese") if chinese else "English" if english else "number"


def _rewrites(
    queries: list[str], source_normalizer: SourceNormalizer
) -> dict[str, list[tuple[str, str]]]:
    """For each class of span, a query for each of its first few forms: as written, and as said."""
    found: dict[str, dict[str, tuple[str, str]]] = {}
    for forms in filter(None, map(source_normalizer.kept, queries)):
        for span in source_normalizer.normalizer.spans(forms[0]):
            if (
                span.semiotic_class not in _UNCHANGED
                and len(found.setdefault(span.semiotic_class, {})) < _EXAMPLES
            ):
                found[span.semiotic_class].setdefault(span.text, forms)
    return {kind: sorted({*examples.values()}) for kind, examples in sorted(found.items())}
