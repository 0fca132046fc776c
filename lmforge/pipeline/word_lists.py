"""A vocabulary that the user fixes."""

import re

from lmforge.core.errors import located
from lmforge.core.vocabulary import Vocabulary
from lmforge.corpus.files import Location, read_rows

_GRAPH_SYMBOL = re.compile(r"<eps>|#\d+")  # in Kaldi's words.txt, but not words


def read_vocabulary(path: Location, encoding: str = "utf-8") -> Vocabulary:
    """The first field of each line, so a list with counts, a lexicon or a words.txt will do."""
    fields = (re.split("[\0- ]", cells[0])[0] for _, cells in read_rows(path, encoding))
    listed = Vocabulary.of(word for word in fields if word and not _GRAPH_SYMBOL.fullmatch(word))
    if not listed.ordinary_words:
        raise located("there are no words in it; put one on each line", str(path))
    return listed
