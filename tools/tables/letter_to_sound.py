"""Train the letter-to-sound model on CMUdict, and measure it on the words that were held out.

Usage: python -m tools.tables.letter_to_sound
"""

import io
import re
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from lmforge.core.arrays import Float64s, Int32s, kernel
from lmforge.core.cmudict import load_cmudict
from lmforge.core.vocabulary import Vocabulary
from lmforge.core.zstandard import compress
from lmforge.lexicon.dictionary import Pronunciation
from lmforge.lexicon.letter_to_sound import MODEL, LetterToSound
from lmforge.lexicon.sharing import ARPABET
from lmforge.ngram.estimation.estimate import estimate
from lmforge.ngram.model import NgramModel
from lmforge.ngram.npz import save_model
from lmforge.ngram.pruning.stolcke import prune_by_entropy
from lmforge.ngram.text.sentences import Sentences

TABLES = Path(__file__).parents[2] / "lmforge" / "lexicon" / "data"
PHONES = ["", *sorted(ARPABET)]
ORDER = 7
SIZE = 400_000
ROUNDS = 8
FOLDS = 20
TEST_FOLD = 0
STEP = 1 / 32  # of stored log-probabilities, so that they compress

Words = Mapping[str, list[Pronunciation]]


def fold(number: int) -> Words:
    """Return a twentieth of CMUdict. A word shares its fold with its plural and its possessive."""
    return {
        word: [tuple(phones.split()) for phones in readings]
        for word, readings in load_cmudict().items()
        if zlib.crc32(word.rstrip("'s").encode()) % FOLDS == number
        and re.fullmatch("[a-z']+", word)
    }


@kernel
def _align(letters: Int32s, phones: Int32s, probabilities: Float64s, counts: Float64s) -> Int32s:
    """Align a word's letters with its phones, and add the expected counts to `counts`.

    Args:
        letters: The word in ASCII, shape (n,).
        phones: Its phones' indexes in `PHONES`, shape (m,).
        probabilities: p(first phone, second phone | letter), with 0 for no phone.
        counts: The accumulator, of the same shape.

    Returns:
        How many phones each letter gives, by the posterior; empty if no alignment is possible.
    """
    n = len(letters)
    m = len(phones)
    first = np.zeros((m + 1, 3), np.int32)
    second = np.zeros((m + 1, 3), np.int32)
    for j in range(m):
        first[j, 1] = first[j, 2] = phones[j]
        second[j, 2] = phones[j + 1] if j + 1 < m else 0
    backward = np.zeros((n + 1, m + 1))
    best = np.zeros((n + 1, m + 1), np.int32)
    backward[n, m] = 1
    for i in range(n - 1, -1, -1):
        for j in range(m + 1):
            best_mass = 0.0
            for k in range(min(3, m - j + 1)):
                mass = probabilities[letters[i], first[j, k], second[j, k]] * backward[i + 1, j + k]
                backward[i, j] += mass
                if mass > best_mass * 1.000001:  # of a doubled letter, the second sounds
                    best_mass = mass
                    best[i, j] = k
    if not backward[0, 0]:
        return np.zeros(0, np.int32)
    forward = np.zeros((n + 1, m + 1))
    phone_counts = np.zeros(n, np.int32)
    used = 0
    forward[0, 0] = 1 / backward[0, 0]
    for i in range(n):
        for j in range(m + 1):
            for k in range(min(3, m - j + 1)):
                mass = forward[i, j] * probabilities[letters[i], first[j, k], second[j, k]]
                forward[i + 1, j + k] += mass
                counts[letters[i], first[j, k], second[j, k]] += mass * backward[i + 1, j + k]
        phone_counts[i] = best[i, used]
        used += phone_counts[i]
    return phone_counts


def graphones(words: Words) -> list[list[str]]:
    """Return each reading as graphones from right to left, aligned by expectation maximisation."""
    pairs = [(word, reading) for word in sorted(words) for reading in words[word]]
    arrays = [
        (np.array([*word.encode()], np.int32), np.array([*map(PHONES.index, reading)], np.int32))
        for word, reading in pairs
    ]
    probabilities = np.ones((128, len(PHONES), len(PHONES)))
    probabilities[:, :, 1:] = 0.1
    for _ in range(ROUNDS):
        counts = np.zeros_like(probabilities)
        alignments = [_align(letters, phones, probabilities, counts) for letters, phones in arrays]
        counts[counts < 2] = 0  # what only an abbreviation or a slip needs
        probabilities = counts / np.maximum(counts.sum(axis=(1, 2), keepdims=True), 1)
    sentences = []
    for (word, reading), phone_counts in zip(pairs, alignments, strict=True):
        phones = iter(reading)
        given = ["+".join(next(phones) for _ in range(count)) for count in phone_counts]
        if given:
            sentences.append([f"{c}:{sounds}" for c, sounds in zip(word, given, strict=True)][::-1])
    return sentences


def train(sentences: list[list[str]]) -> NgramModel:
    """Return a pruned Kneser-Ney model of graphone sequences, with quantised log-probabilities."""
    vocabulary = Vocabulary.of(graphone for sentence in sentences for graphone in sentence)
    whole, history_probs = estimate(Sentences.of(sentences, vocabulary), ORDER, "kneser-ney")
    model = prune_by_entropy(whole, history_probs, SIZE)
    levels = (
        replace(
            level,
            logprobs=(level.logprobs / STEP).round() * STEP,
            backoffs=(level.backoffs / STEP).round() * STEP,
        )
        for level in model.levels
    )
    return NgramModel(vocabulary, tuple(levels))


def error_rates(guesser: LetterToSound, words: Words) -> tuple[float, float]:
    """Return the word and phone error rates, each against a word's nearest listed reading."""
    nearest = [
        min((Levenshtein.distance(guess, reading), len(reading)) for reading in words[word])
        for word, guess in zip(words, guesser.guess(list(words)), strict=True)
    ]
    edits, lengths = np.array(nearest).T
    return float(np.mean(edits > 0)), float(edits.sum() / lengths.sum())


def main() -> None:
    """Write the model, and print its error rates on the held-out fold."""
    words = {w: r for n in range(FOLDS) if n != TEST_FOLD for w, r in fold(n).items()}
    model = train(graphones(words))
    stored = io.BytesIO()
    save_model(model, stored)
    (TABLES / MODEL).write_bytes(compress(stored.getvalue()))
    test = fold(TEST_FOLD)
    of_words, of_phones = error_rates(LetterToSound(model), test)
    print(f"{len(test):,} held-out words: {of_words:.1%} wrong, {of_phones:.1%} of their phones")


if __name__ == "__main__":
    main()
