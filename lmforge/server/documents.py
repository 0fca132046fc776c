"""The documents that the search page finds, and their ranking."""

import re
from collections.abc import Iterable

import numpy as np

from lmforge.core.locale import Locale
from lmforge.metrics.webscore import Bm25Index, Document, extract_search_terms

MAX_RESULTS = 10
SNIPPET_LENGTH = 160  # characters

_WEB_ADDRESS = re.compile(r"https?://", re.IGNORECASE)  # a link to javascript: would run it


class DocumentSearch:
    """Documents with a BM25 index. Threads may share it."""

    def __init__(self, documents: Iterable[Document], locale: Locale) -> None:
        self._documents = list(documents)
        self._locale = locale
        self._index = Bm25Index(document.fold(locale) for document in self._documents)
        self._by_title = {self._fold(each.title): n for n, each in enumerate(self._documents)}

    def __len__(self) -> int:
        return len(self._documents)

    def search(self, query: str) -> list[dict[str, str]]:
        """Return the best documents by BM25, after any whose title is the query itself."""
        query = self._fold(query)
        scores = self._index.score(query)
        if query and query in self._by_title:
            scores[self._by_title[query]] = np.inf
        found = np.flatnonzero(scores)
        best = found[np.argsort(-scores[found], kind="stable")[:MAX_RESULTS]]
        terms = extract_search_terms(query)
        return [
            {
                "title": title,
                "snippet": _make_snippet(text, terms),
                "url": url if _WEB_ADDRESS.match(url) else "",
            }
            for title, text, url in (self._documents[index] for index in best)
        ]

    def _fold(self, text: str) -> str:
        return Document("", text, "").fold(self._locale).lower()


def _make_snippet(text: str, terms: list[str]) -> str:
    """Return the opening of a text, or the stretch around its first term if that comes later."""
    first = re.search("|".join(map(re.escape, terms)), text, re.IGNORECASE)
    start = first.start() - SNIPPET_LENGTH // 4 if first and first.end() > SNIPPET_LENGTH else 0
    end = start + SNIPPET_LENGTH
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
