"""English readings."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files

from lmforge.core.locale import Locale
from lmforge.lexicon.dictionary import Readings


@cache
def cmudict() -> Mapping[str, list[str]]:
    path = files("pocketsphinx") / "model" / "en-us" / "cmudict-en-us.dict"
    words: dict[str, list[str]] = {}
    for line in path.read_text(encoding="utf-8").splitlines():
        word, _, phones = line.partition(" ")
        words.setdefault(word.partition("(")[0], []).append(phones)
    return words


def english_readings(words: Iterable[str], locale: Locale) -> dict[str, Readings]:
    listed = {word: cmudict().get(word.lower(), []) for word in words}
    return {w: {tuple(r.split()): 1 / len(rs) for r in rs} for w, rs in listed.items()}
