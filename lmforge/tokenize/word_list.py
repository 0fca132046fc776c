"""Word lists: the shipped ones, and users' own."""

import gzip
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

_FIELD = re.compile(r"[^\s,;，]+")
_COUNT = re.compile(r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
_LATIN = re.compile("[A-Za-z]")
_JIEBA_TAG = re.compile(
    r"[a-z]|[abdmnrtv]g|a[dn]|df|mq|n[rstwxz]|nrfg|nrt|r[rz]|u[dgjlvz]|v[dinq]|zg|eng"
    r"|PER|LOC|ORG|TIME"
)


def place_word(cells: list[str]) -> dict[str, str]:
    """Return the word and count of a row with no header, such as jieba's `Apple Store 300 nz`."""
    word, *rest = cells if len(cells) > 1 else _FIELD.findall(cells[0]) or cells
    if rest and _JIEBA_TAG.fullmatch(rest[-1]):
        rest.pop()
    elif len(rest) > 1 and rest[-1].isalpha() and _COUNT.fullmatch(rest[-2]):
        rest.pop()  # a tag of the user's own
    count = [rest.pop()] if rest and _COUNT.fullmatch(rest[-1]) else []
    # Only a name with English in it has spaces. After any other word comes a mistyped count.
    phrase = " ".join([word, *rest])
    if _LATIN.search(phrase if count else word) and cells[0].startswith(phrase):
        return {"word": phrase, "count": "".join(count)}
    return {"word": word, "count": " ".join(rest + count)}


def format_word_list(counts: Mapping[str, float]) -> str:
    """Return the list as lines of a word, a tab and its count."""
    return "".join(f"{word}\t{counts[word]:.15g}\n" for word in sorted(counts))


def read_word_list(text: str) -> dict[str, float]:
    """Parse the text that `format_word_list` wrote."""
    cells = text.replace("\t", "\n").splitlines()
    return dict(zip(cells[::2], map(float, cells[1::2]), strict=True))


@cache
def load_shipped_words(language: str) -> Mapping[str, float]:
    return load_packaged_words("lmforge.tokenize", f"words_{language}")


@cache
def load_shipped_cuts(language: str) -> Mapping[str, float]:
    """Factors for cuts between two characters, for a language with enough segmented text."""
    name = f"cuts_{language}"
    exists = (files("lmforge.tokenize") / "data" / f"{name}.tsv.gz").is_file()
    return load_packaged_words("lmforge.tokenize", name) if exists else {}


def load_packaged_words(package: str, name: str) -> dict[str, float]:
    packed = (files(package) / "data" / f"{name}.tsv.gz").read_bytes()
    return read_word_list(gzip.decompress(packed).decode())
