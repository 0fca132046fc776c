"""Guess an English word's phones with a joint n-gram model, made by
tools/tables/letter_to_sound.py.

The model's words are graphones: a letter and the zero to two phones that it gives, such as `x:K+S`.
It reads from right to left, since a word's ending says most about its vowels.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Float32s, Float64s, Int32s, Int64s, kernel
from lmforge.core.vocabulary import BOS, EOS
from lmforge.core.zstandard import open_compressed
from lmforge.lexicon.dictionary import Pronunciation
from lmforge.lexicon.tables import TABLES
from lmforge.ngram.model import NgramModel
from lmforge.ngram.npz import load_model

MODEL = "letter_to_sound.npz.zst"
BEAM = 12  # hypotheses kept after each letter
MARGIN = 5.0  # in log10, below the best one


class States(NamedTuple):
    """The letter-to-sound model's n-grams as one flat trie, for the search kernel.

    Row 0 is the empty history, and unigram w is row w + 1.
    """

    children: Int64s  # row r is extended by rows children[r] to children[r + 1]
    graphones: Int32s
    logprobs: Float32s
    backoffs: Float32s
    suffixes: Int32s
    by_letter: Int64s  # letter c has the graphones by_letter[c] to by_letter[c + 1]; 0 ends a word


class LetterToSound:
    """A grapheme-to-phoneme converter for English, over an n-gram model of graphones."""

    def __init__(self, model: NgramModel) -> None:
        pairs = [word.partition(":") for word in model.vocabulary.words]
        self._phones = [tuple(filter(None, phones.split("+"))) for _, _, phones in pairs]
        letters = [ord(letter) if colon else 0 for letter, colon, _ in pairs]
        by_letter = np.searchsorted(letters, np.arange(129))
        by_letter[0] = EOS

        levels = model.levels
        level_starts = np.cumsum([0, 1, *map(len, levels)], dtype=np.int32)
        with_offsets = list(zip(levels, level_starts, strict=False))
        contexts = np.concatenate([level.histories + offset for level, offset in with_offsets])
        self._states = States(
            np.searchsorted(contexts, np.arange(model.size + 2)) + 1,
            np.concatenate([[0], *(level.words for level in levels)], dtype=np.int32),
            np.concatenate([[0], *(level.logprobs for level in levels)], dtype=np.float32),
            np.concatenate([[0], *(level.backoffs for level in levels)], dtype=np.float32),
            np.concatenate(
                [[0], *(level.suffixes + offset for level, offset in with_offsets)], dtype=np.int32
            ),
            by_letter,
        )

    def guess(self, words: Sequence[str]) -> list[Pronunciation]:
        """Return the likeliest ARPAbet phones of each word.

        Args:
            words: Words of only a to z and apostrophes.
        """
        backwards = "".join(f"{word[::-1]}\0" for word in words).encode("ascii")
        starts = np.cumsum([0, *(len(word) + 1 for word in words)])
        path = _search(np.frombuffer(backwards, np.uint8), starts, self._states).tolist()
        return [
            tuple(phone for graphone in path[start:end][::-1] for phone in self._phones[graphone])
            for start, end in pairwise(starts.tolist())
        ]


@cache
def load_letter_to_sound() -> LetterToSound:
    """Return the shipped letter-to-sound model, which is loaded once."""
    return LetterToSound(load_model(open_compressed((TABLES / MODEL).read_bytes()), MODEL))


@kernel
def _search(letters: Bytes, starts: Int64s, states: States) -> Int32s:
    """Return the best graphone for each letter, by Viterbi beam search with backoff.

    Args:
        letters: The reversed words in ASCII, each followed by 0, shape (n,).
        starts: Where each word starts in `letters`, and then n.
        states: The model.
    """
    path = np.zeros(len(letters), np.int32)
    last_visit = np.zeros(states.by_letter[-1], np.int64)  # the last to score each graphone
    visit = 0
    for word in range(len(starts) - 1):
        length = starts[word + 1] - starts[word]
        scores = np.full((length + 1, BEAM), -np.inf)
        rows = np.zeros((length + 1, BEAM), np.int32)
        parents = np.zeros((length + 1, BEAM), np.int32)
        scores[0, 0] = 0
        rows[0, 0] = BOS + 1
        for step in range(length):
            letter = letters[starts[word] + step]
            low = states.by_letter[letter]
            high = states.by_letter[letter + 1]
            cutoff = -np.inf
            for parent in range(BEAM):
                score = scores[step, parent]
                history = rows[step, parent]
                visit += 1
                while score > cutoff:
                    row = states.children[history]
                    last = states.children[history + 1]
                    end = last
                    while row < end:
                        middle = (row + end) // 2
                        if states.graphones[middle] < low:
                            row = middle + 1
                        else:
                            end = middle
                    while row < last and states.graphones[row] < high:
                        total = score + states.logprobs[row]
                        if last_visit[states.graphones[row]] != visit and total > cutoff:
                            _insert(
                                scores[step + 1],
                                rows[step + 1],
                                parents[step + 1],
                                total,
                                row,
                                parent,
                            )
                            cutoff = max(scores[step + 1, 0] - MARGIN, scores[step + 1, -1])
                        last_visit[states.graphones[row]] = visit
                        row += 1
                    if history == 0:
                        break
                    score += states.backoffs[history]
                    history = states.suffixes[history]
        best = 0
        for step in range(length, 0, -1):
            path[starts[word] + step - 1] = states.graphones[rows[step, best]]
            best = parents[step, best]
    return path


@kernel
def _insert(
    scores: Float64s, rows: Int32s, parents: Int32s, score: float, row: int, parent: int
) -> None:
    """Insert a hypothesis into a beam, which is three arrays (BEAM,) sorted best first.

    It competes with the hypothesis in the same state, if there is one, and else with the worst.
    """
    slot = 0
    while slot < BEAM - 1 and rows[slot] != row:
        slot += 1
    if score <= scores[slot]:
        return
    while slot and scores[slot - 1] < score:
        scores[slot] = scores[slot - 1]
        rows[slot] = rows[slot - 1]
        parents[slot] = parents[slot - 1]
        slot -= 1
    scores[slot] = score
    rows[slot] = row
    parents[slot] = parent
