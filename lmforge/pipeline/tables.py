"""The small files that users give to a stage, for recipes and commands alike.

Each reader imports its own stage, so that a command waits for no other.
"""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lmforge.core.errors import UserError, located
from lmforge.core.locale import Locale
from lmforge.core.vocabulary import Vocabulary
from lmforge.io.fields import parse_number, shows_fraction
from lmforge.io.files import Location, read_lines
from lmforge.io.side_tables import Cells, Schema, drop_total, parse_rows, read_table

if TYPE_CHECKING:
    from lmforge.lexicon.lexicon import Entry
    from lmforge.tokenize.pieces import Pieces
    from lmforge.translate.translator import Translator

_GRAPH_SYMBOL = re.compile(r"<eps>|#\d+")  # in Kaldi's words.txt, but not words
_WORD_HEADINGS = """
    words term token name text entry headword phrase chinese hanzi
    詞 词 詞語 词语 詞彙 词汇 單詞 单词 字詞 字词 字 漢字 汉字 中文 名稱 名称
"""
_COUNT_HEADINGS = "counts frequency freq weight 次數 次数 詞頻 词频 頻率 频率 頻次 频次 權重 权重"
_READING_HEADINGS = """
    readings pronunciation pronunciations phones phone phonemes jyutping pinyin
    讀音 读音 發音 发音 拼音 粵拼 粤拼
"""


def read_vocabulary(path: Location, encoding: str = "utf-8") -> Vocabulary:
    """Return the first field of each line, so a list with counts, a lexicon or words.txt will do.

    Raises:
        UserError: The file holds no words.
    """
    schema = Schema(
        "put a word on each line",
        required={"word": _WORD_HEADINGS},
        optional={"count": _COUNT_HEADINGS, "reading": _READING_HEADINGS, "id": "index rank"},
        place=lambda cells: {"word": cells[0]},
        min_headings=2,
    )
    fields = (
        re.split("[\0- ]", cells["word"])[0] for _, cells in read_table(path, schema, encoding)
    )
    listed = Vocabulary.of(word for word in fields if word and not _GRAPH_SYMBOL.fullmatch(word))
    if not listed.ordinary_words:
        raise located(f"there are no words in it; {schema.layout}", str(path))
    return listed


def read_words(path: Location, locale: Locale, encoding: str = "utf-8") -> dict[str, float]:
    """Return a segmenter's words and their counts, in the locale's spelling. Repeats add up.

    Raises:
        UserError: The file holds no words, or some counts are not numbers.
    """
    from lmforge.normalize.script.convert import convert
    from lmforge.tokenize.word_list import place_word

    schema = Schema(
        "write a word, a tab and a count on each line",
        required={"word": _WORD_HEADINGS},
        optional={"count": _COUNT_HEADINGS, "id": "index rank"},
        place=place_word,
        comments=("# ",),
        min_headings=2,
    )
    rows = [
        (line, cells if cells.get("count") else place_word([cells["word"]]))
        for line, cells in read_table(path, schema, encoding)
    ]
    if rows and rows[0][0] == 1 and re.fullmatch(r"\D+", rows[0][1]["count"]):
        del rows[0]  # a header with other headings than the known ones
    has_fractions = any(shows_fraction(cells["count"]) for _, cells in rows)

    def parse(cells: Cells) -> tuple[str, float]:
        if not cells["word"]:
            raise UserError("this row has no word")
        count = parse_number(cells["count"] or "1", has_fractions)
        return convert(cells["word"], locale).lower(), float(count)

    counts: dict[str, float] = {}
    for _, (word, count) in parse_rows(drop_total(rows, "word", "count"), parse, path):
        if count:
            counts[word] = counts.get(word, 0) + count
    if not counts:
        raise located(f"there are no words; {schema.layout}", str(path))
    return counts


def read_pieces(path: Location) -> "Pieces":
    """Return a recogniser's SentencePiece model."""
    from lmforge.tokenize.pieces import Pieces

    return Pieces.parse(Path(path).read_bytes(), str(path))


def read_translator(path: Location | None) -> "Translator":
    """Return a translator with the rules of a file, or with the shipped ones."""
    from lmforge.translate.rules import parse_rules
    from lmforge.translate.translator import Translator, shipped_translator

    if path is None:
        return shipped_translator()
    return Translator(parse_rules("\n".join(read_lines(path)), str(path)))


def read_exceptions(path: Location, encoding: str = "utf-8") -> tuple[tuple[str, str], ...]:
    """Return written forms, each with how it is said.

    Raises:
        UserError: Some rows are not such a pair.
    """
    layout = "expected two columns: a written form, and how it is said"

    def place(cells: list[str]) -> Cells:
        pair = cells if len(cells) > 1 else re.split(r"\s*[,;，](?!\d{3})\s*", cells[0])
        return {"written": pair[0], "spoken": pair[1]} if len(pair) == 2 else {}

    def parse(cells: Cells) -> tuple[str, str]:
        if not (cells.get("written") and cells.get("spoken")):
            raise UserError(layout)
        return cells["written"], cells["spoken"]

    schema = Schema(
        layout,
        required={
            "written": "written_form from text word term 寫法 写法 原文",
            "spoken": "spoken_form to said reading 讀法 读法",
        },
        place=place,
        comments=("# ",),
    )
    return tuple(pair for _, pair in parse_rows(read_table(path, schema, encoding), parse, path))


def read_entries(path: Location, locale: Locale, encoding: str = "utf-8") -> "tuple[Entry, ...]":
    """Return words and their readings, for the lexicon.

    Raises:
        UserError: The file holds no entries, or some are not valid.
    """
    from lmforge.lexicon.entries import parse_entry_row, place_entry

    schema = Schema(
        "write a word, a tab and its reading on each line",
        required={"word": _WORD_HEADINGS, "reading": _READING_HEADINGS},
        optional={"weight": "prob probability count 權重 权重"},
        place=place_entry,
        comments=("#", ";;;"),
    )
    parse = partial(parse_entry_row, locale=locale)
    rows = parse_rows(read_table(path, schema, encoding), parse, path)
    if not (entries := tuple(entry for _, row in rows for entry in row)):
        raise located(f"there are no entries; {schema.layout}", str(path))
    return entries
