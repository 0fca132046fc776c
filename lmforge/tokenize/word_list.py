"""Word lists: the shipped ones, and users' own."""

import gzip
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files

from lmforge.core.errors import located

_FIELD = re.compile(r"[^\s,;，]+")


def parse_word_list(rows: Iterable[tuple[int, Sequence[str]]], name: str) -> dict[str, float]:
    """From numbered rows of a word and its count, which is 1 if left out. Repeats add up."""
    counts: dict[str, float] = {}
    for index, (line, cells) in enumerate(rows):
        fields = _FIELD.findall(" ".join(cells))
        if not fields:
            continue
        word, *rest = fields
        if index == 0 and rest and not any(map(str.isdigit, "".join(rest))):
            continue  # a header
        if len(rest) > 1 and rest[-1].isalpha():
            rest.pop()  # jieba's lists end in a part of speech
        count = " ".join(rest) or "1"
        try:
            number = float(count)
        except ValueError:
            number = math.nan
        if not 0 <= number < math.inf:
            raise located(
                f"{count!r} is not a count; write a word, a tab and plain digits", name, line
            )
        if number:
            counts[word.lower()] = counts.get(word.lower(), 0) + number
    if not counts:
        raise located("there are no words; write a word, a tab and a count on each line", name)
    return counts


def format_word_list(counts: Mapping[str, float]) -> str:
    return "".join(f"{word}\t{counts[word]:.15g}\n" for word in sorted(counts))


def read_word_list(text: str) -> dict[str, float]:
    """What `format_word_list` wrote."""
    rows = (line.split("\t") for line in text.splitlines())
    return {word: float(count) for word, count in rows}


@cache
def shipped_words(language: str) -> Mapping[str, float]:
    return packaged_words("lmforge.tokenize", f"words_{language}")


@cache
def shipped_cuts(language: str) -> Mapping[str, float]:
    """Factors for cuts between two characters, for a language with enough segmented text."""
    name = f"cuts_{language}"
    exists = (files("lmforge.tokenize") / "data" / f"{name}.tsv.gz").is_file()
    return packaged_words("lmforge.tokenize", name) if exists else {}


def packaged_words(package: str, name: str) -> dict[str, float]:
    packed = (files(package) / "data" / f"{name}.tsv.gz").read_bytes()
    return read_word_list(gzip.decompress(packed).decode())
