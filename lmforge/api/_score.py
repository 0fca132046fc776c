"""Error rates and WebScore of any recogniser's output."""

import warnings
from typing import Any

from lmforge.core.errors import InputError
from lmforge.core.locale import DEFAULT_LOCALE, get_locale
from lmforge.denormalize.denormalizer import Denormalizer
from lmforge.io.files import Location
from lmforge.metrics.error_rate import compute_error_metrics, compute_paired_difference
from lmforge.metrics.readings import ReadingMatcher
from lmforge.metrics.stats import ScoreStats
from lmforge.metrics.transcript_files import read_for_scoring
from lmforge.metrics.transcripts import (
    get_term_marker,
    group_nbest_lists,
    is_other_script,
    to_simplified,
)
from lmforge.metrics.webscore import Bm25Index, compute_webscore, read_documents
from lmforge.normalize.normalizer import Normalizer


def score(
    reference: Location,
    hypothesis: Location,
    *,
    locale: str = DEFAULT_LOCALE,
    documents: Location | None = None,
    baseline: Location | None = None,
    encoding: str = "utf-8",
) -> dict[str, Any]:
    """Return a recogniser's error rates against references, as data ready for JSON.

    Args:
        reference: A Kaldi-style text file or data folder, a manifest, a `.trn` file, or bare lines.
        hypothesis: The recogniser's output, in any of those forms. It may hold n-best lists, with
            the ids `utt-1`, `utt-2` and so on.
        locale: The language in which numbers are read.
        documents: A collection with a document on each line. It adds "webscore".
        baseline: A second recogniser's output. It adds "against_baseline", the paired difference.
        encoding: The files' encoding.

    Raises:
        InputError: A file cannot be read, or its utterances cannot be paired with the references.
    """
    normalizer = Normalizer(get_locale(locale))
    paths = [hypothesis] if baseline is None else [hypothesis, baseline]
    by_id, *outputs = read_for_scoring(reference, paths, encoding)
    systems = [
        _find_nbest_lists(output, by_id, path) for output, path in zip(outputs, paths, strict=True)
    ]
    files = [list(file.values()) for file in (by_id, *outputs)]
    is_mixed = any(is_other_script(texts, normalizer.locale) for texts in files)
    token_key = to_simplified if is_mixed else str
    matcher = ReadingMatcher(normalizer, token_key)
    matcher.add_texts(text for texts in files for text in texts)
    pairing = matcher.match
    references = list(by_id.values())
    if not any(pairing(text, "")[0] for text in references):
        raise InputError(
            "it has no words; write an id and then its text on each line", str(reference)
        )
    nbests = systems[0]
    best = [texts[0] if texts else "" for texts in nbests]

    terms = get_term_marker(normalizer.locale)
    errors = compute_error_metrics(references, nbests, terms, token_key, pairing)
    difference = None
    if baseline is not None:
        before = [texts[0] if texts else "" for texts in systems[1]]
        difference = compute_paired_difference(references, before, best, token_key, pairing)
    webscore = None
    if documents is not None:
        texts = read_documents(documents, normalizer.locale, encoding)
        refs, hyps = zip(*map(pairing, references, best), strict=True)
        index = Bm25Index(texts, refs + hyps, Denormalizer(normalizer.locale, normalizer.additions))
        webscore = compute_webscore(index, refs, hyps)
    stats = ScoreStats(
        **dict(errors), missing=nbests.count([]), against_baseline=difference, webscore=webscore
    )
    return stats.model_dump(mode="json")


def _find_nbest_lists(
    hypotheses: dict[str, str], references: dict[str, str], path: Location
) -> list[list[str]]:
    """Return each reference's n-best list, which is empty if the file at `path` lacks it."""
    lists = group_nbest_lists(hypotheses, references)
    if references and not lists.keys() & references.keys():
        problem = f"none of its ids is one of the references', such as {next(iter(references))}"
        raise InputError(f"{problem}; start each line with the utterance's id", str(path))
    missing = [key for key in references if key not in lists]
    extra = [key for key in lists if key not in references]
    for ids, fate in (
        (missing, "have no hypothesis, and count as deleted"),
        (extra, "have no reference, and are left out"),
    ):
        if ids:
            warnings.warn(
                f"{path}: {len(ids):,} of the ids, such as {ids[0]}, {fate}", stacklevel=3
            )
    return [lists.get(key, []) for key in references]
