"""The documents that the search page finds, and their ranking."""

import re
from collections.abc import Iterable

import numpy as np

from lmforge.core.locale import Locale
from lmforge.metrics.webscore import Bm25Index, Document, extract_search_terms, fold_documents

MAX_RESULTS = 10
SNIPPET_LENGTH = 160  # characters

_WEB_ADDRESS = re.compile(r"https?://", re.IGNORECASE)  # a link to javascript: would run it


class DocumentSearch:
    """Documents with a BM25 index. Threads may share it."""

    def __init__(self, documents: Iterable[Document], locale: Locale) -> None:
        self._documents = list(documents)
        self._locale = locale
        self._index = Bm25Index(fold_documents(self._documents, locale))
        titles = self._fold(document.title for document in self._documents)
        self._by_title = {title: index for index, title in enumerate(titles)}

    def __len__(self) -> int:
        return len(self._documents)

    def search(self, query: str) -> list[dict[str, str]]:
        """Return the best documents by BM25, after any whose title is the query itself."""
        [query] = self._fold([query])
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

    def _fold(self, texts: Iterable[str]) -> list[str]:
        """Return texts in lower case, with the width and script that the documents are given."""
        return fold_documents((Document("", text.lower(), "") for text in texts), self._locale)


def _make_snippet(text: str, terms: list[str]) -> str:
    """Return the opening of a text, or the stretch around its first term if that comes later."""
    first = re.search("|".join(map(re.escape, terms)), text, re.IGNORECASE)
    start = first.start() - SNIPPET_LENGTH // 4 if first and first.end() > SNIPPET_LENGTH else 0
    end = start + SNIPPET_LENGTH
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
