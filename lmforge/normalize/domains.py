"""Domain names to words."""

import re
from collections.abc import Mapping

UrlWords = tuple[tuple[str, int], ...]


def split_label(label: str, words: UrlWords = ()) -> list[str]:
    """One label of a host name as lower-case words, single letters and runs of digits."""
    return re.findall(r"[^\W\d_]+|\d+", label.lower())


def log_words(counts: Mapping[str, int]) -> UrlWords:
    """The words of a log that may help to split its domain names."""
    return tuple(sorted(counts.items()))
