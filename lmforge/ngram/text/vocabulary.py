"""Choose a model's vocabulary from word counts, or read it from a file."""

import re
from collections.abc import Mapping

import numpy as np

from lmforge.core.errors import InputError
from lmforge.core.vocabulary import BOS, EOS, SPECIAL_WORDS, Vocabulary
from lmforge.io.files import Location
from lmforge.io.headings import COUNT_HEADINGS, READING_HEADINGS, WORD_HEADINGS
from lmforge.io.side_tables import Cells, Schema, drop_total, read_table
from lmforge.ngram.text.sentences import Sentences

_GRAPH_SYMBOL = re.compile(r"<eps>|#\d+")  # in Kaldi's words.txt, but not words


def compute_word_counts(sentences: Sentences) -> dict[str, int]:
    """Return the fixed-point count of each word that occurs, with <unk> but not <s> or </s>."""
    totals = np.zeros(len(sentences.vocabulary), np.int64)
    np.add.at(totals, sentences.ids, np.repeat(sentences.counts, np.diff(sentences.starts)))
    totals[[BOS, EOS]] = 0
    counted = zip(sentences.vocabulary.words, totals.tolist(), strict=True)
    return {word: count for word, count in counted if count}


def choose_vocabulary(
    counts: Mapping[str, int], size: int | None = None, at_least: int = 0
) -> Vocabulary:
    """Return the `size` commonest words whose count is `at_least` or more. Ties go by spelling."""
    words = [w for w, count in counts.items() if count >= at_least and w not in SPECIAL_WORDS]
    words.sort(key=lambda word: (-counts[word], word))
    return Vocabulary.of(words[:size])


def read_vocabulary(path: Location, encoding: str = "utf-8") -> Vocabulary:
    """Return the first field of each line, so a list with counts, a lexicon or words.txt will do.

    Raises:
        InputError: The file holds no words.
    """
    schema = Schema(
        "put a word on each line",
        required={"word": WORD_HEADINGS},
        optional={"count": COUNT_HEADINGS, "reading": READING_HEADINGS, "id": "index rank"},
        place=_place_word,
        min_headings=2,
        may_have_title=True,
    )
    rows = list(read_table(path, schema, encoding))
    if not any(_GRAPH_SYMBOL.fullmatch(cells["word"]) for _, cells in rows[:1]):  # ids, not counts
        rows = drop_total(rows, "word", "count")
    fields = (re.split("[\0- ]", cells["word"])[0] for _, cells in rows)
    listed = Vocabulary.of(word for word in fields if word and not _GRAPH_SYMBOL.fullmatch(word))
    if not listed.ordinary_words:
        raise InputError(f"there are no words in it; {schema.layout}", str(path))
    return listed


def _place_word(cells: list[str]) -> Cells:
    """Name the cells of a row with no header. The count serves only to tell a row of totals."""
    word, *rest = cells if len(cells) > 1 else cells[0].split(" ", 1)
    return {"word": word, "count": " ".join(rest)}
