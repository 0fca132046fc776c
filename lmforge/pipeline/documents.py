"""The user's collection of documents, for WebScore."""

import unicodedata
from collections.abc import Iterator

from lmforge.core.errors import located
from lmforge.core.locale import Locale
from lmforge.corpus.files import UNDECODABLE, Location, find_files, text_lines
from lmforge.normalize.script import convert

MOST_DAMAGED = 0.1  # crawled text has a few broken characters; the wrong encoding breaks most lines


def read_documents(path: Location, locale: Locale, encoding: str = "utf-8") -> Iterator[str]:
    """One to a line, in the locale's script. What stands before a first tab is an id."""
    lines = (line for file in find_files([path]) for line in text_lines(file, encoding))
    count = damaged = 0
    for line in lines:
        if text := line.rstrip().split("\t", 1)[-1].strip():
            count, damaged = count + 1, damaged + (UNDECODABLE in text)
            yield convert(unicodedata.normalize("NFKC", text), locale)
    if not count:
        raise located("it holds no documents; write one on each line", str(path))
    if damaged > MOST_DAMAGED * count:
        raise located(f"this is not {encoding}; save the file as UTF-8", str(path))
