"""Error rates and WebScore of any recogniser's output."""

import warnings

from lmforge.core.errors import located
from lmforge.core.locale import DEFAULT_LOCALE, locale_named
from lmforge.corpus.files import Location
from lmforge.evaluate.errors import Figures, error_figures, paired_difference
from lmforge.evaluate.transcripts import (
    is_other_script,
    nbest_lists,
    scoring_form,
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

    spoken = {text: scoring_form(text, normalizer) for text in set().union(*sides)}
    references = [spoken[text] for text in said.values()]
    if not any(references):
        raise located("it has no words; write an id and then its text on each line", str(reference))
    nbests = [[spoken[text] for text in texts] for texts in systems[0]]
    best, *others = ([spoken[texts[0]] if texts else "" for texts in lists] for lists in systems)

    figures = error_figures(references, nbests, terms_of(normalizer.locale), spelling)
    figures["missing"] = sum(not texts for texts in nbests)
    if others:
        figures["against_baseline"] = paired_difference(references, others[0], best, spelling)
    if documents is not None:
        texts = read_documents(documents, normalizer.locale, encoding)
        figures["webscore"] = webscore(Collection(texts, references + best), references, best)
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
