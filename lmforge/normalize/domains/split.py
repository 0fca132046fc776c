"""Domain names to words: cheapflights to cheap flights, bbcnews to b b c news.

A small network scores every span of a name as a word and as an acronym, and the best path through
the spans wins (a semi-Markov conditional random field). `tools/tables/domains.py` learns it.
"""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping

UrlWords = tuple[tuple[str, int], ...]  # in alphabetical order

_MAX_LABEL_LENGTH = 63  # the limit of DNS; a longer run is split a piece at a time
_PIECE = re.compile(rf"[a-z]{{1,{_MAX_LABEL_LENGTH}}}|\d+|[^\W\d_a-z]+")
_WORD_OR_ADDRESS = re.compile(r"[a-z0-9]+(?:[-.@/:。][a-z0-9]+)*")
_UNDOTTED_ADDRESS = re.compile("^www|(?:com|cn|hk)$")
_BATCH_SIZE = 100  # runs of letters, whose features then fit in the processor's cache
_MIN_WORD_LENGTH = 4
_MIN_COUNT = 2
_MAX_WORDS = 20_000
_MIN_ZIPF = 3.0
_MAX_ZIPF = 4.5


def split_labels(labels: Iterable[str], words: UrlWords = ()) -> dict[str, list[str]]:
    """Split labels of host names into lower-case words, single letters and runs of digits.

    Args:
        labels: The parts of host names between the dots.
        words: From `select_log_words`: the names that a log's users know and English does not.

    Returns:
        The parts of each label.
    """
    pieces = {label: _PIECE.findall(label.lower()) for label in labels}
    distinct = dict.fromkeys(piece for each in pieces.values() for piece in each)
    runs = [piece for piece in distinct if len(piece) > 1 and "a" <= piece[0] <= "z"]
    splits: dict[str, list[str]] = {}
    for start in range(0, len(runs), _BATCH_SIZE):
        batch = runs[start : start + _BATCH_SIZE]
        splits.update(zip(batch, _split_letters(batch, words), strict=True))
    return {
        label: [part for piece in each for part in splits.get(piece, [piece])]
        for label, each in pieces.items()
    }


def select_log_words(counts: Mapping[str, int]) -> UrlWords:
    """Return the commonest Latin words of a log, with their counts, in alphabetical order.

    Args:
        counts: Each query's count. The parts of web and email addresses in it are left out.
    """
    words: Counter[str] = Counter()
    for query, count in counts.items():
        for word in _WORD_OR_ADDRESS.findall(query.lower()):
            if (
                len(word) >= _MIN_WORD_LENGTH
                and word.isalpha()
                and not _UNDOTTED_ADDRESS.search(word)
            ):
                words[word] += count
    ranked = sorted(words.items(), key=lambda item: (-item[1], item[0]))[:_MAX_WORDS]
    return tuple(sorted((word, count) for word, count in ranked if count >= _MIN_COUNT))


def _words_within(letters: str, words: UrlWords) -> UrlWords:
    """Return the log's words that occur in these letters."""
    found = []
    for start in range(len(letters) if words else 0):
        for end in range(start + _MIN_WORD_LENGTH, len(letters) + 1):
            index = bisect_left(words, (letters[start:end],))
            if index == len(words) or not words[index][0].startswith(letters[start:end]):
                break
            if words[index][0] == letters[start:end]:
                found.append(words[index])
    return tuple(found)


def _split_letters(runs: list[str], words: UrlWords) -> list[list[str]]:
    """Split runs of a to z, with the log's words given frequencies by their counts."""
    from lmforge.normalize.domains.model import load_shipped_splitter  # most text has no URL

    within = (entry for run in runs for entry in _words_within(run, words))
    zipf = {word: min(_MIN_ZIPF + math.log10(n) / 2, _MAX_ZIPF) for word, n in within}
    return load_shipped_splitter().split(runs, zipf)
