"""Train the letter-to-sound model on CMUdict, and measure it on the words that were held out.

Usage: python -m training.letter_to_sound
"""

import io
import lzma
import re
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from lmforge.core.arrays import Float64s, Int32s, kernel
from lmforge.core.vocabulary import Vocabulary
from lmforge.lexicon.dictionary import Reading
from lmforge.lexicon.english import cmudict
from lmforge.lexicon.letter_to_sound import MODEL, LetterToSound
from lmforge.lexicon.sharing import ARPABET
from lmforge.ngram.entropy import prune_by_entropy
from lmforge.ngram.estimate import estimate
from lmforge.ngram.model import Model
from lmforge.ngram.sentences import Sentences
from lmforge.ngram.storage import save_model

TABLES = Path(__file__).parent.parent / "lmforge" / "lexicon" / "data"
PHONES = ["", *sorted(ARPABET)]
ORDER, SIZE, ROUNDS = 7, 400_000, 8
FOLDS, TEST_FOLD = 20, 0
STEP = 1 / 32  # of stored log-probabilities, so that they compress

Words = Mapping[str, list[Reading]]


def fold(number: int) -> Words:
    """A twentieth of CMUdict. A word shares its fold with its plural and its possessive."""
    return {
        word: [tuple(phones.split()) for phones in readings]
        for word, readings in cmudict().items()
        if zlib.crc32(word.rstrip("'s").encode()) % FOLDS == number
        and re.fullmatch("[a-z']+", word)
    }


@kernel
def _align(letters: Int32s, phones: Int32s, chances: Float64s, counts: Float64s) -> Int32s:
    """How many phones (m,) each letter (n,) gives, by the posterior; empty if none can.

    `chances` is p(first phone, second phone | letter), with 0 for no phone. The expected uses are
    added to `counts`, of the same shape.
    """
    n, m = len(letters), len(phones)
    first, second = np.zeros((m + 1, 3), np.int32), np.zeros((m + 1, 3), np.int32)
    for j in range(m):
        first[j, 1] = first[j, 2] = phones[j]
        second[j, 2] = phones[j + 1] if j + 1 < m else 0
    rest, best = np.zeros((n + 1, m + 1)), np.zeros((n + 1, m + 1), np.int32)
    rest[n, m] = 1
    for i in range(n - 1, -1, -1):
        for j in range(m + 1):
            most = 0.0
            for k in range(min(3, m - j + 1)):
                chance = chances[letters[i], first[j, k], second[j, k]] * rest[i + 1, j + k]
                rest[i, j] += chance
                if chance > most * 1.000001:  # of a doubled letter, the second always sounds
                    most, best[i, j] = chance, k
    if not rest[0, 0]:
        return np.zeros(0, np.int32)
    so_far, taken, used = np.zeros((n + 1, m + 1)), np.zeros(n, np.int32), 0
    so_far[0, 0] = 1 / rest[0, 0]
    for i in range(n):
        for j in range(m + 1):
            for k in range(min(3, m - j + 1)):
                chance = so_far[i, j] * chances[letters[i], first[j, k], second[j, k]]
                so_far[i + 1, j + k] += chance
                counts[letters[i], first[j, k], second[j, k]] += chance * rest[i + 1, j + k]
        taken[i] = best[i, used]
        used += taken[i]
    return taken


def graphones(words: Words) -> list[list[str]]:
    """Each reading as graphones from right to left, aligned by expectation maximisation."""
    pairs = [(word, reading) for word in sorted(words) for reading in words[word]]
    arrays = [
        (np.array([*word.encode()], np.int32), np.array([*map(PHONES.index, reading)], np.int32))
        for word, reading in pairs
    ]
    chances = np.ones((128, len(PHONES), len(PHONES)))
    chances[:, :, 1:] = 0.1
    for _ in range(ROUNDS):
        counts = np.zeros_like(chances)
        alignments = [_align(letters, phones, chances, counts) for letters, phones in arrays]
        counts[counts < 2] = 0  # what only an abbreviation or a slip needs
        chances = counts / np.maximum(counts.sum(axis=(1, 2), keepdims=True), 1)
    sentences = []
    for (word, reading), taken in zip(pairs, alignments, strict=True):
        phones = iter(reading)
        given = ["+".join(next(phones) for _ in range(count)) for count in taken]
        if given:
            sentences.append([f"{c}:{sounds}" for c, sounds in zip(word, given, strict=True)][::-1])
    return sentences


def train(sentences: list[list[str]]) -> Model:
    vocabulary = Vocabulary.of(graphone for sentence in sentences for graphone in sentence)
    whole, masses = estimate(Sentences.of(sentences, vocabulary), ORDER, "kneser-ney")
    model = prune_by_entropy(whole, masses, SIZE)
    levels = (
        replace(
            x,
            logprobs=(x.logprobs / STEP).round() * STEP,
            backoffs=(x.backoffs / STEP).round() * STEP,
        )
        for x in model.levels
    )
    return Model(vocabulary, tuple(levels))


def error_rates(guesser: LetterToSound, words: Words) -> tuple[float, float]:
    """Of words, and of phones, each against the word's nearest listed reading."""
    nearest = [
        min((Levenshtein.distance(guess, reading), len(reading)) for reading in words[word])
        for word, guess in zip(words, guesser.guess(list(words)), strict=True)
    ]
    edits, lengths = np.array(nearest).T
    return float(np.mean(edits > 0)), float(edits.sum() / lengths.sum())


def main() -> None:
    words = {w: r for n in range(FOLDS) if n != TEST_FOLD for w, r in fold(n).items()}
    model, stored = train(graphones(words)), io.BytesIO()
    save_model(model, stored)
    (TABLES / MODEL).write_bytes(lzma.compress(stored.getvalue()))
    test = fold(TEST_FOLD)
    of_words, of_phones = error_rates(LetterToSound(model), test)
    print(f"{len(test):,} held-out words: {of_words:.1%} wrong, {of_phones:.1%} of their phones")


if __name__ == "__main__":
    main()
