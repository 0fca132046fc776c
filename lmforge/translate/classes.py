"""Word classes by the exchange algorithm (Kneser and Ney, 1993).

Each word in turn moves to the class that most raises the text's likelihood under a class bigram
model. Up to a constant, with f(n) = n log n, that is

    sum of f(N(c, d)) over pairs of classes  -  2 * sum of f(N(c)) over classes
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from lmforge.core.arrays import Int64s, kernel

DEFAULT_CLASSES = 10
_MOST_ROUNDS = 30


def word_classes(sentences: Iterable[Sequence[str]], count: int) -> dict[str, int]:
    """Each word's class, from 1 to `count`. Sentence edges have a class of their own."""
    bigrams = Counter(pair for words in sentences for pair in pairwise(("", *words, "")))
    uses: Counter[str] = Counter()
    for (word, _), n in bigrams.items():
        uses[word] += n
    words = ["", *sorted(uses.keys() - {""}, key=lambda word: (-uses[word], word))]
    ids = {word: number for number, word in enumerate(words)}

    rows = [(ids[a], ids[b], 0, n) for (a, b), n in bigrams.items()]
    rows += [(b, a, 1, n) for a, b, _, n in rows if a != b]
    links = np.array(sorted(rows), np.int64).reshape(-1, 4)
    starts = np.searchsorted(links[:, 0], np.arange(len(words) + 1))
    # The commonest words start alone in their classes, and all others share the last.
    classes = np.minimum(np.arange(len(words)), count)
    pairs = np.zeros((count + 1, count + 1), np.int64)
    forward = links[links[:, 2] == 0]
    np.add.at(pairs, (classes[forward[:, 0]], classes[forward[:, 1]]), forward[:, 3])
    for _ in range(_MOST_ROUNDS):
        if not _exchange(starts, links, classes, pairs):
            break
    return dict(zip(words[1:], classes[1:].tolist(), strict=True))


@kernel
def _exchange(starts: Int64s, links: Int64s, classes: Int64s, pairs: Int64s) -> int:
    """One round over the words, updating `classes` (words,) and `pairs` (classes, classes).

    Word w's neighbours are links[starts[w]:starts[w + 1]], as rows of (w, neighbour, 0 if it
    follows or 1 if it precedes, count). Gives the number of words that moved.
    """

    def growth(n: int, added: int) -> float:
        return float((n + added) * np.log(max(n + added, 1)) - n * np.log(max(n, 1)))

    size, moved = len(pairs), 0
    for word in range(1, len(classes)):
        beside = np.zeros((2, size), np.int64)  # counts by the class that follows, and precedes
        repeats = uses = 0
        for row in range(starts[word], starts[word + 1]):
            neighbour, side, n = links[row, 1], links[row, 2], links[row, 3]
            uses += n * (1 - side)
            if neighbour == word:
                repeats += n
            else:
                beside[side, classes[neighbour]] += n

        old = best = classes[word]
        for other in range(size):
            pairs[old, other] -= beside[0, other]
            pairs[other, old] -= beside[1, other]
        pairs[old, old] -= repeats

        gains = np.zeros(size)
        for new in range(1, size):
            members = beside[1, new]  # their bigrams with this word are out of `pairs` for now
            for other in range(size):
                members += pairs[new, other]
                if other != new:
                    gains[new] += growth(pairs[new, other], beside[0, other])
                    gains[new] += growth(pairs[other, new], beside[1, other])
            gains[new] += growth(pairs[new, new], beside[0, new] + beside[1, new] + repeats)
            gains[new] -= 2 * growth(members, uses)
        for new in range(1, size):
            if gains[new] > gains[best] + 1e-6:  # rounding differs between machines
                best = new

        for other in range(size):
            pairs[best, other] += beside[0, other]
            pairs[other, best] += beside[1, other]
        pairs[best, best] += repeats
        classes[word] = best
        moved += best != old
    return moved
