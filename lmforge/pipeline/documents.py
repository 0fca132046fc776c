"""The user's collection of documents, for WebScore."""

import unicodedata
from collections.abc import Iterator

from lmforge.core.errors import located
from lmforge.core.locale import Locale
from lmforge.corpus.files import Location, find_files, read_lines
from lmforge.normalize.script import convert


def read_documents(path: Location, locale: Locale, encoding: str = "utf-8") -> Iterator[str]:
    """One to a line, in the locale's script. What stands before a first tab is an id."""
    lines = (line for file in find_files([path]) for line in read_lines(file, encoding))
    empty = True
    for line in lines:
        if text := line.rstrip().split("\t", 1)[-1].strip():
            empty = False
            yield convert(unicodedata.normalize("NFKC", text), locale)
    if empty:
        raise located("it holds no documents; write one on each line", str(path))
