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
_MAX_ROUNDS = 30


def cluster_words(sentences: Iterable[Sequence[str]], count: int) -> dict[str, int]:
    """Cluster words into classes that maximise the likelihood of a class bigram model.

    Args:
        sentences: The training text, in words. Sentence edges have a class of their own.
        count: The number of classes.

    Returns:
        Each word's class, from 1 to `count`.
    """
    bigrams = Counter(pair for words in sentences for pair in pairwise(("", *words, "")))
    unigrams: Counter[str] = Counter()
    for (word, _), n in bigrams.items():
        unigrams[word] += n
    words = ["", *sorted(unigrams.keys() - {""}, key=lambda word: (-unigrams[word], word))]
    ids = {word: number for number, word in enumerate(words)}

    rows = [(ids[a], ids[b], 0, n) for (a, b), n in bigrams.items()]
    rows += [(b, a, 1, n) for a, b, _, n in rows if a != b]
    links = np.array(sorted(rows), np.int64).reshape(-1, 4)
    starts = np.searchsorted(links[:, 0], np.arange(len(words) + 1))
    # The commonest words start alone in their classes, and all others share the last.
    classes = np.minimum(np.arange(len(words)), count)
    class_bigrams = np.zeros((count + 1, count + 1), np.int64)
    forward = links[links[:, 2] == 0]
    np.add.at(class_bigrams, (classes[forward[:, 0]], classes[forward[:, 1]]), forward[:, 3])
    for _ in range(_MAX_ROUNDS):
        if not _exchange(starts, links, classes, class_bigrams):
            break
    return dict(zip(words[1:], classes[1:].tolist(), strict=True))


@kernel
def _exchange(starts: Int64s, links: Int64s, classes: Int64s, class_bigrams: Int64s) -> int:
    """Move each word in turn to its best class, and return how many words moved.

    Args:
        starts: Word w's neighbours are `links[starts[w]:starts[w + 1]]`.
        links: Rows of a word, a neighbour, 0 if that follows or 1 if it precedes, and a count.
        classes: Each word's class, updated in place.
        class_bigrams: The count of each pair of classes, updated in place.
    """

    def growth(n: int, added: int) -> float:
        """Return f(n + added) - f(n), where f(n) = n log n."""
        return float((n + added) * np.log(max(n + added, 1)) - n * np.log(max(n, 1)))

    size = len(class_bigrams)
    moved = 0
    for word in range(1, len(classes)):
        neighbors = np.zeros((2, size), np.int64)  # counts by following and preceding class
        self_bigrams = 0
        word_count = 0
        for row in range(starts[word], starts[word + 1]):
            neighbor = links[row, 1]
            side = links[row, 2]
            n = links[row, 3]
            if side == 0:
                word_count += n
            if neighbor == word:
                self_bigrams += n
            else:
                neighbors[side, classes[neighbor]] += n

        old = best = classes[word]
        for other in range(size):
            class_bigrams[old, other] -= neighbors[0, other]
            class_bigrams[other, old] -= neighbors[1, other]
        class_bigrams[old, old] -= self_bigrams

        gains = np.zeros(size)
        for new in range(1, size):
            class_count = neighbors[1, new]  # their bigrams with this word are out of the table
            for other in range(size):
                class_count += class_bigrams[new, other]
                if other != new:
                    gains[new] += growth(class_bigrams[new, other], neighbors[0, other])
                    gains[new] += growth(class_bigrams[other, new], neighbors[1, other])
            gains[new] += growth(
                class_bigrams[new, new], neighbors[0, new] + neighbors[1, new] + self_bigrams
            )
            gains[new] -= 2 * growth(class_count, word_count)
        for new in range(1, size):
            if gains[new] > gains[best] + 1e-6:  # rounding differs between machines
                best = new

        for other in range(size):
            class_bigrams[best, other] += neighbors[0, other]
            class_bigrams[other, best] += neighbors[1, other]
        class_bigrams[best, best] += self_bigrams
        classes[word] = best
        if best != old:
            moved += 1
    return moved
