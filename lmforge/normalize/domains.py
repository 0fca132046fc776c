"""Domain names to words: cheapflights to cheap flights, bbcnews to b b c news.

A small network scores every span of a name as a word and as an acronym, and the best path through
the spans wins (a semi-Markov conditional random field). `training/domains.py` learns it.
"""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

UrlWords = tuple[tuple[str, int], ...]  # in alphabetical order

_LONGEST_LABEL = 63  # the limit of DNS; a longer run is split a piece at a time
_PIECE = re.compile(rf"[a-z]{{1,{_LONGEST_LABEL}}}|\d+|[^\W\d_a-z]+")
_WORD_OR_ADDRESS = re.compile(r"[a-z0-9]+(?:[-.@/:。][a-z0-9]+)*")
_UNDOTTED_ADDRESS = re.compile("^www|(?:com|cn|hk)$")
_SHORTEST_WORD = 4
_FEWEST_USES = 2
_MOST_WORDS = 20_000
_RAREST_ZIPF, _COMMONEST_ZIPF = 3.0, 4.5


def split_label(label: str, words: UrlWords = ()) -> list[str]:
    """One label of a host name as lower-case words, single letters and runs of digits.

    `words`, from `log_words`, are the names that a log's users know and English does not.
    """
    found: list[str] = []
    for piece in _PIECE.findall(label.lower()):
        if len(piece) > 1 and "a" <= piece[0] <= "z":
            found += _split_letters(piece, _words_within(piece, words))
        else:
            found.append(piece)
    return found


def log_words(counts: Mapping[str, int]) -> UrlWords:
    """The commonest Latin words of counted queries, leaving out the parts of addresses."""
    words: Counter[str] = Counter()
    for query, count in counts.items():
        for word in _WORD_OR_ADDRESS.findall(query.lower()):
            if (
                len(word) >= _SHORTEST_WORD
                and word.isalpha()
                and not _UNDOTTED_ADDRESS.search(word)
            ):
                words[word] += count
    ranked = sorted(words.items(), key=lambda item: (-item[1], item[0]))[:_MOST_WORDS]
    return tuple(sorted((word, count) for word, count in ranked if count >= _FEWEST_USES))


def _words_within(letters: str, words: UrlWords) -> UrlWords:
    """The log's words that occur in these letters: a far cheaper cache key than all of them."""
    found = []
    for start in range(len(letters) if words else 0):
        for end in range(start + _SHORTEST_WORD, len(letters) + 1):
            at = bisect_left(words, (letters[start:end],))
            if at == len(words) or not words[at][0].startswith(letters[start:end]):
                break
            if words[at][0] == letters[start:end]:
                found.append(words[at])
    return tuple(found)


@lru_cache(maxsize=100_000)
def _split_letters(letters: str, words: UrlWords) -> tuple[str, ...]:
    from lmforge.normalize.domains_model import shipped_splitter  # most text has no URL

    zipf = {word: min(_RAREST_ZIPF + math.log10(n) / 2, _COMMONEST_ZIPF) for word, n in words}
    return tuple(shipped_splitter().split(letters, zipf))
