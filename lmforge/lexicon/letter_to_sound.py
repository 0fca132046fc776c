"""Guess an English word's phones with a joint n-gram model, made by training/letter_to_sound.py.

The model's words are graphones: a letter and the zero to two phones that it gives, such as `x:K+S`.
It reads from right to left, since a word's ending says most about its vowels.
"""

import io
import lzma
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Float32s, Float64s, Int32s, Int64s, kernel
from lmforge.core.vocabulary import BOS, EOS
from lmforge.lexicon.dictionary import Reading
from lmforge.lexicon.tables import TABLES
from lmforge.ngram.model import Model
from lmforge.ngram.storage import load_model

MODEL = "letter_to_sound.npz.xz"
BEAM = 12  # hypotheses kept after each letter
MARGIN = 5.0  # in log10, below the best one


class States(NamedTuple):
    """A model's n-grams as one table. Row 0 is the empty history, and unigram w is row w + 1."""

    children: Int64s  # row r is extended by rows children[r] to children[r + 1]
    graphones: Int32s
    logprobs: Float32s
    backoffs: Float32s
    suffixes: Int32s
    by_letter: Int64s  # letter c has the graphones by_letter[c] to by_letter[c + 1]; 0 ends a word


class LetterToSound:
    def __init__(self, model: Model) -> None:
        pairs = [word.partition(":") for word in model.vocabulary.words]
        self._phones = [tuple(filter(None, phones.split("+"))) for _, _, phones in pairs]
        letters = [ord(letter) if colon else 0 for letter, colon, _ in pairs]
        by_letter = np.searchsorted(letters, np.arange(129))
        by_letter[0] = EOS

        levels = model.levels
        below = np.cumsum([0, 1, *map(len, levels)], dtype=np.int32)
        shifted = list(zip(levels, below, strict=False))
        contexts = np.concatenate([level.contexts + first for level, first in shifted])
        self._states = States(
            np.searchsorted(contexts, np.arange(model.size + 2)) + 1,
            np.concatenate([[0], *(level.words for level in levels)], dtype=np.int32),
            np.concatenate([[0], *(level.logprobs for level in levels)], dtype=np.float32),
            np.concatenate([[0], *(level.backoffs for level in levels)], dtype=np.float32),
            np.concatenate([[0], *(x.suffixes + first for x, first in shifted)], dtype=np.int32),
            by_letter,
        )

    def guess(self, words: Sequence[str]) -> list[Reading]:
        """The likeliest phones of each word, which has only a to z and apostrophes."""
        backwards = "".join(f"{word[::-1]}\0" for word in words).encode("ascii")
        starts = np.cumsum([0, *(len(word) + 1 for word in words)])
        path = _search(np.frombuffer(backwards, np.uint8), starts, self._states).tolist()
        return [
            tuple(phone for graphone in path[start:end][::-1] for phone in self._phones[graphone])
            for start, end in pairwise(starts.tolist())
        ]


@cache
def letter_to_sound() -> LetterToSound:
    packed = lzma.decompress((TABLES / MODEL).read_bytes())
    return LetterToSound(load_model(io.BytesIO(packed), MODEL))


@kernel
def _search(letters: Bytes, starts: Int64s, states: States) -> Int32s:
    """Viterbi beam search: from the letters (n,) of words that each end in 0, to graphones (n,)."""
    path = np.zeros(len(letters), np.int32)
    seen = np.zeros(states.by_letter[-1], np.int64)  # the last visit that scored each graphone
    visit = 0
    for word in range(len(starts) - 1):
        length = starts[word + 1] - starts[word]
        scores = np.full((length + 1, BEAM), -np.inf)
        rows = np.zeros((length + 1, BEAM), np.int32)
        parents = np.zeros((length + 1, BEAM), np.int32)
        scores[0, 0], rows[0, 0] = 0, BOS + 1
        for step in range(length):
            letter = letters[starts[word] + step]
            low, high = states.by_letter[letter], states.by_letter[letter + 1]
            floor = -np.inf
            for parent in range(BEAM):
                score, history = scores[step, parent], rows[step, parent]
                visit += 1
                while score > floor:
                    row, last = states.children[history], states.children[history + 1]
                    end = last
                    while row < end:
                        middle = (row + end) // 2
                        if states.graphones[middle] < low:
                            row = middle + 1
                        else:
                            end = middle
                    while row < last and states.graphones[row] < high:
                        total = score + states.logprobs[row]
                        if seen[states.graphones[row]] != visit and total > floor:
                            _insert(
                                scores[step + 1],
                                rows[step + 1],
                                parents[step + 1],
                                total,
                                row,
                                parent,
                            )
                            floor = max(scores[step + 1, 0] - MARGIN, scores[step + 1, -1])
                        seen[states.graphones[row]] = visit
                        row += 1
                    if history == 0:
                        break
                    score, history = score + states.backoffs[history], states.suffixes[history]
        best = 0
        for step in range(length, 0, -1):
            path[starts[word] + step - 1] = states.graphones[rows[step, best]]
            best = parents[step, best]
    return path


@kernel
def _insert(
    scores: Float64s, rows: Int32s, parents: Int32s, score: float, row: int, parent: int
) -> None:
    """Put a hypothesis in a beam (BEAM,), best first, in place of the worst or of its like."""
    slot = 0
    while slot < BEAM - 1 and rows[slot] != row:
        slot += 1
    if score <= scores[slot]:
        return
    while slot and scores[slot - 1] < score:
        scores[slot], rows[slot], parents[slot] = (
            scores[slot - 1],
            rows[slot - 1],
            parents[slot - 1],
        )
        slot -= 1
    scores[slot], rows[slot], parents[slot] = score, row, parent
