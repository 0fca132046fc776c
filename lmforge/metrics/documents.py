"""The user's collection of documents, for WebScore."""

import unicodedata
from collections.abc import Iterator

from lmforge.core.errors import located
from lmforge.core.locale import Locale
from lmforge.io.files import Location, find_files
from lmforge.io.side_tables import Schema, read_table
from lmforge.normalize.script.convert import convert

_DOCUMENTS = Schema(
    "write a document on each line, or head the documents' column `text`",
    required={"text": "contents content body document passage abstract 內容 内容 正文"},
    optional={"title": "標題 标题"},
    place=lambda cells: {"text": " ".join(cells[1:] or cells)},  # the first of several is an id
    lossy=True,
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
