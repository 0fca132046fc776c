"""Read the sentence pairs from which translation rules are learned."""

from pathlib import Path

from lmforge.core.errors import InputError
from lmforge.core.locale import YUE_HK
from lmforge.io.side_tables import Cells, Schema, parse_rows, read_table
from lmforge.normalize.script.convert import convert_each
from lmforge.translate.terms import load_cantonese_terms

MAX_SENTENCE_LENGTH = 500  # characters; aligning a pair takes time in the square of its length
_PAIRS = Schema(
    "write Standard Chinese, a tab, and its Cantonese",
    required={
        "standard": "standard_chinese mandarin zh cmn source 書面語 普通話",
        "cantonese": "yue target 粵語 廣東話 口語",
    },
    place=lambda cells: dict(zip(("standard", "cantonese"), cells, strict=False)),
)


def read_pairs(path: str | Path, encoding: str = "utf-8") -> list[tuple[str, str]]:
    """Return a file's pairs of Standard Chinese and Cantonese, in Hong Kong's script."""
    typed = [pair for _, pair in parse_rows(read_table(path, _PAIRS, encoding), _parse_pair, path)]
    if not typed:
        raise InputError(
            "there are no pairs; write Standard Chinese, a tab, and Cantonese", str(path)
        )
    standard, cantonese = (convert_each(side, YUE_HK) for side in zip(*typed, strict=True))
    pairs = list(zip(standard, cantonese, strict=True))
    terms = load_cantonese_terms()
    first, second = (sum(c in terms for pair in pairs for c in pair[side]) for side in (0, 1))
    if first > 2 * second + 5:
        raise InputError("the Cantonese is in the first column; swap the columns", str(path))
    return pairs


def _parse_pair(cells: Cells) -> tuple[str, str]:
    if not (cells.get("standard") and cells.get("cantonese")):
        raise InputError(_PAIRS.layout)
    if max(map(len, cells.values())) > MAX_SENTENCE_LENGTH:
        remedy = "give a sentence on each line"
        raise InputError(f"a side may have {MAX_SENTENCE_LENGTH} characters; {remedy}")
    return cells["standard"], cells["cantonese"]
