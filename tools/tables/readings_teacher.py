"""Read Mandarin polyphones with g2pM, so that the context model can learn from plain text.

g2pM (Park and Lee, 2020) is an LSTM, trained on a part of CPP that is ten times the size of ours
and shares no sentence with it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from lmforge.lexicon.context import Reader
from lmforge.lexicon.dictionary import Dictionary
from lmforge.lexicon.features import BREAK

MAX_USES = 300  # of one character
WINDOW = 8  # characters on either side of a polyphone
BATCH_SIZE = 500

Use = tuple[str, int]  # a text, and the index of a polyphone in it


def sample_uses(texts: list[str], characters: Collection[str], dictionary: Dictionary) -> list[Use]:
    """Return windows of the texts around those uses of some characters that no word reads.

    A character's windows all differ in its two neighbours. Earlier texts are preferred.
    """
    text = BREAK.join(texts)
    positions = Reader(dictionary).parse(text).polyphones.positions - len(BREAK)
    uses: dict[str, dict[str, Use]] = {character: {} for character in sorted(characters)}
    for position in positions.tolist():
        by_neighbors = uses.get(text[position])
        if by_neighbors is not None and len(by_neighbors) < MAX_USES:
            left = text[max(position - WINDOW, 0) : position].rpartition(BREAK)[2]
            right = text[position : position + WINDOW + 1].partition(BREAK)[0]
            by_neighbors.setdefault(left[-1:] + right[:2], (left + right, len(left)))
    return [use for by_neighbors in uses.values() for use in by_neighbors.values()]


def label_with_g2pm(uses: Sequence[Use]) -> Iterator[tuple[str, int, str]]:
    """Yield each use with the syllable that g2pM gives it."""
    from g2pM.g2pM import BOS_TOKEN, EOS_TOKEN, UNK_TOKEN, G2pM  # in the extra `tables`

    teacher = G2pM()
    ids = defaultdict(lambda: teacher.char2idx[UNK_TOKEN], teacher.char2idx)
    for start in range(0, len(uses), BATCH_SIZE):
        batch = uses[start : start + BATCH_SIZE]
        inputs = np.zeros((len(batch), max(len(text) for text, _ in batch) + 2), np.int32)
        for row, (text, _) in zip(inputs, batch, strict=True):
            row[: len(text) + 2] = [ids[character] for character in BOS_TOKEN + text + EOS_TOKEN]
        classes = teacher.predict(inputs, [index + 1 for _, index in batch])
        for use, number in zip(batch, classes, strict=True):
            yield *use, teacher.idx2class[number].replace("u:", "v")
