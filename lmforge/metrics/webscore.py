"""WebScore at N: how often a hypothesis finds, in its top N, the reference's top document."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from lmforge.core.arrays import Float32s
from lmforge.core.errors import located
from lmforge.core.han import HAN
from lmforge.core.locale import Locale
from lmforge.io.files import Location, find_files
from lmforge.io.side_tables import Schema, read_table
from lmforge.metrics.bootstrap import bootstrap_interval
from lmforge.metrics.error_rate import to_percent
from lmforge.metrics.stats import WebScoreStats
from lmforge.normalize.script.convert import convert

RANKS = (1, 3, 10)

# Overlapping pairs of Han characters, a character that stands alone, and other words.
_TERM = re.compile(f"(?=([{HAN}]{{2}}|(?<![{HAN}])[{HAN}]|(?<![a-z0-9])[a-z0-9]+))")

_DOCUMENTS = Schema(
    "write a document on each line, or head the documents' column `text`",
    required={"text": "contents content body document passage abstract 內容 内容 正文"},
    optional={"title": "標題 标题"},
    place=lambda cells: {"text": " ".join(cells[1:] or cells)},  # the first of several is an id
    lossy=True,
)


def extract_search_terms(text: str) -> list[str]:
    return _TERM.findall(text.lower())


class Bm25Index:
    """A BM25 index of the documents, for queries that are known beforehand."""

    def __init__(self, documents: Iterable[str], queries: Iterable[str]) -> None:
        import bm25s

        # A term that no query holds matters only to a document's length, so all share the id 0.
        terms = sorted({term for query in queries for term in extract_search_terms(query)})
        self._ids = {term: number for number, term in enumerate(["", *terms])}
        known = self._ids.get
        corpus = [[known(term, 0) for term in extract_search_terms(text)] for text in documents]
        self.size = len(corpus)
        self._index = bm25s.BM25(k1=1.2, b=0.75) if any(corpus) else None
        if self._index:
            self._index.index((corpus, dict(self._ids)), show_progress=False)

    def scores(self, query: str) -> Float32s:
        ids = [self._ids[term] for term in extract_search_terms(query)]
        if not ids or not self._index:
            return np.zeros(self.size, np.float32)
        return np.asarray(self._index.get_scores_from_ids(ids))

    def top(self, query: str) -> int | None:
        """The best document, if any shares a term with the query. Ties go to the earlier one."""
        scores = self.scores(query)
        return int(scores.argmax()) if scores.any() else None

    def rank(self, document: int, query: str) -> float:
        scores = self.scores(query)
        if not (own := scores[document]):
            return np.inf
        return 1 + int(np.sum(scores[:document] >= own) + np.sum(scores[document:] > own))


def find_ranks(
    collection: Bm25Index, references: Sequence[str], hypotheses: Sequence[str]
) -> list[float]:
    """For each reference that finds a document, where its hypothesis ranks that document."""
    return [
        1 if hypothesis == reference else collection.rank(document, hypothesis)
        for reference, hypothesis in zip(references, hypotheses, strict=True)
        if (document := collection.top(reference)) is not None
    ]


def compute_webscore(
    collection: Bm25Index,
    references: Sequence[str],
    hypotheses: Sequence[str],
    ranks: Sequence[int] = RANKS,
) -> WebScoreStats:
    """Return WebScore at each of `ranks`, for texts in spoken form that the index was made for."""
    found = find_ranks(collection, references, hypotheses)
    hits = {str(n): [int(rank <= n) for rank in found] for n in ranks}
    return WebScoreStats(
        documents=collection.size,
        searched=len(found),
        found_nothing=len(references) - len(found),
        at={n: to_percent(sum(hit), len(hit)) for n, hit in hits.items()},
        intervals={n: bootstrap_interval(hit, [1] * len(hit)) for n, hit in hits.items()},
    )


def read_documents(path: Location, locale: Locale, encoding: str = "utf-8") -> Iterator[str]:
    """Yield each document's title and text, in the locale's script.

    Raises:
        UserError: There are no documents.
    """
    is_empty = True
    for file in find_files([path]):
        for _, cells in read_table(file, _DOCUMENTS, encoding):
            if text := f"{cells.get('title', '')} {cells['text']}".strip():
                is_empty = False
                yield convert(unicodedata.normalize("NFKC", text), locale)
    if is_empty:
        raise located(f"it holds no documents; {_DOCUMENTS.layout}", str(path))
