"""What users' entries say about words, and about the characters and shorter words inside them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import chain

from lmforge.core.han import is_han, join_words, mixed_tokens
from lmforge.core.locale import Locale
from lmforge.lexicon.context import Reader, reader
from lmforge.lexicon.dictionary import Dictionary, Reading, Readings, format_readings, ranked

Added = tuple[str, Reading, float]  # an Entry

OWN_SHARE = 0.8  # of a word's probability, for its entries; its other readings keep the rest
PART_SHARE = 0.1  # the least that a part of an entry's word gives to its reading there
LONGEST_PART = 8
_ONE_USE_IN = 1000  # words: in running text, an entry counts as a word this common


def align(word: str, reading: Reading) -> list[tuple[str, Reading]] | None:
    """Each character or English word with its share of the reading, if that can be told."""
    tokens = mixed_tokens(word)
    elastic = [i for i, token in enumerate(tokens) if not is_han(token) or len(tokens) == 1]
    spare = len(reading) - len(tokens)
    if spare < 0 or (spare and len(elastic) != 1):
        return None
    shares = [reading[i : i + 1] for i in range(len(reading))]
    if spare:
        span = slice(elastic[0], elastic[0] + spare + 1)
        shares[span] = [reading[span]]
    return list(zip(tokens, shares, strict=True))


def own_readings(added: Iterable[Added]) -> Mapping[str, Readings]:
    weights: dict[str, dict[Reading, float]] = defaultdict(dict)
    for word, reading, weight in added:
        weights[word][reading] = max(weight, weights[word].get(reading, 0))
    return {word: ranked(readings) for word, readings in weights.items()}


def part_readings(added: Iterable[Added]) -> Mapping[str, Readings]:
    """The readings of the tokens that an entry's word may be cut into."""
    found = []
    for word, reading, _ in added:
        aligned = align(word, reading) or []
        for start in range(len(aligned)):
            for end in range(start + 1, min(start + LONGEST_PART, len(aligned)) + 1):
                tokens, shares = zip(*aligned[start:end], strict=True)
                if end - start < len(aligned):
                    found.append((join_words(list(tokens)), tuple(chain(*shares)), 1.0))
    return own_readings(found)


@lru_cache(maxsize=4)
def reader_with(locale: Locale, added: tuple[Added, ...]) -> Reader:
    """The locale's reader, which also knows the entries that are all Han."""
    shipped = reader(locale)
    own = {w: rs for w, rs in own_readings(added).items() if all(map(is_han, w))}
    if not own:
        return shipped
    entries = shipped.entries
    common = entries.total // _ONE_USE_IN
    rows = dict(entries.rows)
    for word, readings in own.items():
        known = int(rows[word][1]) if word in rows else 1
        count = max(known, common) if len(word) > 1 else known
        rows[word] = (word, str(count), entries.word_class(word), format_readings(readings))
    weights = {character: w for character, w in shipped.weights.items() if character not in own}
    return Reader(Dictionary(rows.values()), weights)
