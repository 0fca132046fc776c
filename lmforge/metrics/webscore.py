"""WebScore at N: how often a hypothesis finds, in its top N, the reference's top document."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float32s
from lmforge.core.errors import InputError
from lmforge.core.han import HAN
from lmforge.core.locale import Locale
from lmforge.denormalize.denormalizer import Denormalizer
from lmforge.io.files import Location, find_files
from lmforge.io.side_tables import Cells, Schema, read_table
from lmforge.metrics.bootstrap import bootstrap_interval
from lmforge.metrics.error_rate import to_percent
from lmforge.metrics.stats import WebScoreStats
from lmforge.normalize.script.convert import convert_each

RANKS = (1, 3, 10)

# Overlapping pairs of Han characters, a character that stands alone, and other words.
_TERM = re.compile(f"(?=([{HAN}]{{2}}|(?<![{HAN}])[{HAN}]|(?<![a-z0-9])[a-z0-9]+))")


class Document(NamedTuple):
    """A document as its file has it. The title and the address may be empty."""

    title: str
    text: str
    url: str


def fold_documents(documents: Iterable[Document], locale: Locale) -> list[str]:
    """Return each document's title and text as they are searched, in the locale's script."""
    texts = (f"{document.title} {document.text}".strip() for document in documents)
    return convert_each([unicodedata.normalize("NFKC", text) for text in texts], locale)


def _place_cells(cells: list[str]) -> Cells:
    """Name the cells of a row with no header: the text, after an id and then a title, if any."""
    if len(cells) > 1 and cells[0].lower() in _DOCUMENTS.headings["title"]:
        raise InputError(f"this header has no column `text`; {_DOCUMENTS.layout}")
    if len(cells) < 3:
        return {"text": cells[-1]}
    return {"title": cells[1], "text": " ".join(cells[2:])}


_DOCUMENTS = Schema(
    "write a document on each line, or head the documents' column `text`",
    required={
        "text": "contents content body document passage abstract description summary 內容 内容 正文"
    },
    optional={"title": "標題 标题", "url": "link href 網址 网址"},
    place=_place_cells,
    lossy=True,
)


def extract_search_terms(text: str) -> list[str]:
    """Return the terms that BM25 matches: Han character bigrams, and Latin words."""
    return _TERM.findall(text.lower())


class Bm25Index:
    """A BM25 index of the documents.

    Args:
        documents: Their texts.
        queries: All that will be searched for, if that is known. The index is then smaller.
        denormalizer: Puts queries in written form, as the documents are, if they are spoken form.
    """

    def __init__(
        self,
        documents: Iterable[str],
        queries: Iterable[str] | None = None,
        denormalizer: Denormalizer | None = None,
    ) -> None:
        import bm25s

        self._write = denormalizer.written if denormalizer else str

        if queries is None:
            documents = list(documents)
        texts = documents if queries is None else map(self._write, queries)
        # A term that no query holds matters only to a document's length, so all share the id 0.
        terms = sorted({term for text in texts for term in extract_search_terms(text)})
        self._ids = {term: number for number, term in enumerate(["", *terms])}
        known = self._ids.get
        corpus = [[known(term, 0) for term in extract_search_terms(text)] for text in documents]
        self.size = len(corpus)
        self._index = bm25s.BM25(k1=1.2, b=0.75) if any(corpus) else None
        if self._index:
            self._index.index((corpus, dict(self._ids)), show_progress=False)

    def score(self, query: str) -> Float32s:
        """Return each document's BM25 score for a query."""
        terms = extract_search_terms(self._write(query))
        ids = [self._ids[term] for term in terms if term in self._ids]
        if not ids or not self._index:
            return np.zeros(self.size, np.float32)
        return np.asarray(self._index.get_scores_from_ids(ids))

    def find_top(self, query: str) -> int | None:
        """Return the best document, or None if none has a term of the query. The first tie wins."""
        scores = self.score(query)
        return int(scores.argmax()) if scores.any() else None

    def rank(self, document: int, query: str) -> float:
        """Return a document's rank for a query, from 1, or infinity if they share no term."""
        scores = self.score(query)
        own = scores[document]
        if not own:
            return np.inf
        return 1 + int(np.sum(scores[:document] >= own) + np.sum(scores[document:] > own))


def find_ranks(
    index: Bm25Index, references: Sequence[str], hypotheses: Sequence[str]
) -> list[float]:
    """Return each hypothesis's rank for its reference's top document, where there is one."""
    ranks: list[float] = []
    for reference, hypothesis in zip(references, hypotheses, strict=True):
        document = index.find_top(reference)
        if document is not None:
            ranks.append(1 if hypothesis == reference else index.rank(document, hypothesis))
    return ranks


def compute_webscore(
    index: Bm25Index,
    references: Sequence[str],
    hypotheses: Sequence[str],
    ranks: Sequence[int] = RANKS,
) -> WebScoreStats:
    """Return WebScore at each of `ranks`, for texts that the index was made for."""
    found = find_ranks(index, references, hypotheses)
    hits = {str(n): [int(rank <= n) for rank in found] for n in ranks}
    return WebScoreStats(
        documents=index.size,
        searched=len(found),
        found_nothing=len(references) - len(found),
        at={n: to_percent(sum(hit), len(hit)) for n, hit in hits.items()},
        intervals={n: bootstrap_interval(hit, [1] * len(hit)) for n, hit in hits.items()},
    )


def read_documents(path: Location, locale: Locale, encoding: str = "utf-8") -> list[str]:
    """Return each document's title and text, in the locale's script.

    Raises:
        InputError: There are no documents.
    """
    return fold_documents(read_document_table(path, encoding), locale)


def read_document_table(path: Location, encoding: str = "utf-8") -> Iterator[Document]:
    """Yield the documents of a file, a folder or a glob.

    Raises:
        InputError: There are none.
    """
    is_empty = True
    for file in find_files([path]):
        for _, cells in read_table(file, _DOCUMENTS, encoding):
            document = Document(cells.get("title", ""), cells["text"], cells.get("url", ""))
            if document.title or document.text:
                is_empty = False
                yield document
    if is_empty:
        raise InputError(f"it holds no documents; {_DOCUMENTS.layout}", str(path))
