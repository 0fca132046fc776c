"""Error rates and WebScore of any recogniser's output."""

import warnings

from lmforge.core.errors import located
from lmforge.core.locale import DEFAULT_LOCALE, locale_named
from lmforge.corpus.files import Location
from lmforge.evaluate.errors import Figures, error_figures, paired_difference
from lmforge.evaluate.readings import ReadingMatcher
from lmforge.evaluate.transcripts import (
    is_other_script,
    nbest_lists,
    simplified,
    terms_of,
)
from lmforge.evaluate.webscore import Collection, webscore
from lmforge.normalize.normalizer import Normalizer
from lmforge.pipeline.documents import read_documents
from lmforge.pipeline.tables import read_transcripts


def score(
    reference: Location,
    hypothesis: Location,
    *,
    locale: str = DEFAULT_LOCALE,
    documents: Location | None = None,
    baseline: Location | None = None,
    encoding: str = "utf-8",
) -> Figures:
    """Compare two Kaldi-style text files, and give the figures as data ready for JSON.

    Hypotheses may be n-best lists, with the ids `utt-1`, `utt-2` and so on. `documents`, a file
    with one to a line, adds "webscore". `baseline`, a second recogniser's output, adds
    "against_baseline", the paired difference.
    """
    normalizer = Normalizer(locale_named(locale))
    said = read_transcripts(reference, encoding)
    systems = [_lists(path, said, encoding) for path in (hypothesis, baseline) if path is not None]
    sides = [list(said.values()), *([t for texts in lists for t in texts] for lists in systems)]
    spelling = simplified if any(is_other_script(s, normalizer.locale) for s in sides) else str

    pairing = ReadingMatcher(normalizer, spelling).match
    references = list(said.values())
    best = [texts[0] if texts else "" for texts in systems[0]]

    figures = error_figures(references, systems[0], terms_of(normalizer.locale), spelling, pairing)
    if not figures["tokens"]:
        raise located("it has no words; write an id and then its text on each line", str(reference))
    figures["missing"] = sum(not texts for texts in systems[0])
    if baseline is not None:
        before = [texts[0] if texts else "" for texts in systems[1]]
        figures["against_baseline"] = paired_difference(references, before, best, spelling, pairing)
    if documents is not None:
        texts = read_documents(documents, normalizer.locale, encoding)
        wanted, found = zip(*map(pairing, references, best), strict=True)
        figures["webscore"] = webscore(Collection(texts, wanted + found), wanted, found)
    return figures


def _lists(path: Location, said: dict[str, str], encoding: str) -> list[list[str]]:
    """In the references' order. An utterance that the file lacks has an empty list."""
    heard = nbest_lists(read_transcripts(path, encoding), said)
    if said and not heard.keys() & said.keys():
        problem = "none of its ids is in the references; start each line with the utterance's id"
        raise located(problem, str(path))
    for ids, fate in (
        ([key for key in said if key not in heard], "have no hypothesis, and count as deleted"),
        ([key for key in heard if key not in said], "have no reference, and are left out"),
    ):
        if ids:
            warnings.warn(
                f"{path}: {len(ids):,} of the ids, such as {ids[0]}, {fate}", stacklevel=3
            )
    return [heard.get(key, []) for key in said]
