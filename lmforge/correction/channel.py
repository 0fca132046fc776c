"""The noisy channel: how unlikely it is that one sound was said and another recognised.

Sounds are the tokens of a graph over whole syllables: tonal syllables, and English phones. The
blank stands for no sound, so its row and column hold the costs of lost and added sounds. All costs
are in nats. They guide the search, and the correction model then weighs them.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float32s, Int32s, Int64s, kernel
from lmforge.core.han import is_han
from lmforge.core.jit import inner_loop
from lmforge.correction.edits import Edit
from lmforge.decode.emissions import BLANK
from lmforge.lexicon.english import pronounce_english
from lmforge.lexicon.lexicon import Entry, Lexicon
from lmforge.lexicon.phones import PhoneSet
from lmforge.lexicon.sharing import ARPABET, VOWELS
from lmforge.lexicon.syllables import split_syllable

MERGED_TONE = 1.0
OTHER_TONE = 2.0
MERGED = 1.5  # sounds that many speakers do not tell apart
SIMILAR = 3.0
DIFFERENT = 4.5
MAX_SUBSTITUTION = 9.0
SYLLABLE_GAP = 8.0  # a syllable lost or added
PHONE_GAP = 4.5
READING_SCALE = 0.5  # recognisers and lexicons disagree on readings, so theirs count for less

_MAX_CACHED_WORDS = 4096
_MAX_GAPS = 2  # sounds by which a spotted phrase may be longer or shorter than what was heard

# For each part of a syllable, the groups within which sounds are merged, and those within which
# they are similar. A hyphen is a part that the syllable lacks.
_CONFUSABLE = {
    "jyutping": {
        "onset": ("n l, ng -, g gw, k kw", "z c s, b p m, d t, g k, gw kw w, b d g, l m, l d, h -"),
        "nucleus": ("m= ng=", "a aa, e i, o u, a o, a eo, oe eo"),
        "coda": ("n ng, k t", "m n ng, p t k, - k t, - n, - i, - u"),
    },
    "pinyin": {
        "onset": ("z zh, c ch, s sh, n l", "f h, l r, b p, d t, g k, j q x, z c s, zh ch sh"),
        "glide": ("", "- y, - w, y yu"),
        "nucleus": ("iz ir", "e eh, e o, o u, i v"),
        "coda": ("n ng", "- n, - i, - u"),
    },
}
_MERGED_TONES = {"jyutping": "2 5, 3 6, 4 6, 3 5", "pinyin": "2 3"}
_CONFUSABLE_PHONES = {
    " ".join(sorted(VOWELS)): SIMILAR,
    "M N NG, L R W, L N, V W, S SH TH, CH JH SH ZH, P T K, B D G": SIMILAR,
    "AH IH, AH ER, IH IY, UH UW, AA AO, AE EH, AH AA, S Z, T D, K G, P B, F V, TH F, DH D": MERGED,
}


class Phrases(NamedTuple):
    """The sounds of some phrases, end to end. Each sound has one or more alternatives.

    Phrase i has the sounds from offsets[i] to offsets[i + 1]. Sound j may be any of
    tokens[starts[j]:starts[j + 1]], at the matching one of `costs`.
    """

    offsets: Int64s
    starts: Int64s
    tokens: Int32s
    costs: Float32s


class Heard(NamedTuple):
    """Recognised words, with the cost of each token at each of their sounds.

    Attributes:
        words: Han characters, which have one sound each, and English words.
        costs: Of shape (sounds, tokens).
        starts: Word i has the sounds from starts[i] to starts[i + 1], or none if it has no reading.
    """

    words: tuple[str, ...]
    costs: Float32s
    starts: Int64s


class Channel:
    """The costs of confusing sounds, and the sounds of a build's words.

    Args:
        phones: The locale's phone set of whole syllables.
        tokens: The graph's tokens, with the blank first.
        lexicon: The build's lexicon, in base units.

    Attributes:
        costs: The cost of recognising the row's token when the column's was said.
    """

    def __init__(self, phones: PhoneSet, tokens: Sequence[str], lexicon: Lexicon) -> None:
        self._phones = phones
        self._ids = {token: number for number, token in enumerate(tokens)}
        self._readings = lexicon.readings
        self.costs = _tabulate_costs(phones, tokens)
        self._list_sounds = lru_cache(16 * _MAX_CACHED_WORDS)(self._list_sounds_uncached)
        self._hear_word = lru_cache(_MAX_CACHED_WORDS)(self._hear_word_uncached)

    def hear(self, words: Sequence[str]) -> Heard:
        """Return one or more recognised words with their sounds."""
        rows = [self._hear_word(word) for word in words]
        return Heard(tuple(words), np.concatenate(rows), np.cumsum([0, *map(len, rows)]))

    def measure(self, heard: Heard, edits: Sequence[Edit]) -> Float32s:
        """Return the cost of each edit's words being recognised as those that they replace."""
        spans = heard.starts[np.array([(edit.start, edit.end) for edit in edits], np.int64)]
        said = self.say(edit.words for edit in edits)
        return _measure_distances(heard.costs, spans, self.costs[BLANK], said)

    def spot(self, heard: Heard, phrases: Phrases, limits: Float32s) -> list[tuple[int, int, int]]:
        """Return (phrase, start, end) for each span of words within a phrase's limit of cost."""
        return _spot_phrases(heard.costs, heard.starts, self.costs[BLANK], phrases, limits)

    def say(self, phrases: Iterable[Sequence[str]]) -> Phrases:
        """Return the sounds of some phrases, each of which is a sequence of words."""
        sounds: list[dict[int, float]] = []
        offsets = [0]
        for words in phrases:
            for word in words:
                sounds += self._list_sounds(word)
            offsets.append(len(sounds))
        starts = np.cumsum([0, *map(len, sounds)])
        tokens = np.array([token for sound in sounds for token in sound], np.int32)
        costs = np.array([cost for sound in sounds for cost in sound.values()], np.float32)
        return Phrases(np.array(offsets), starts, tokens, costs)

    def _hear_word_uncached(self, word: str) -> Float32s:
        sounds = self._list_sounds(word)
        rows = np.empty((len(sounds), len(self.costs)), np.float32)
        for row, sound in zip(rows, sounds, strict=True):
            row[:] = np.min([self.costs[token] + cost for token, cost in sound.items()], axis=0)
        return rows

    def _list_sounds_uncached(self, word: str) -> list[dict[int, float]]:
        """Return a character's readings as one sound, or the phones of an English word's first."""
        entries = self._readings.get(word, [])
        if is_han(word):
            sound: dict[int, float] = {}
            for entry in reversed(entries):
                cost = READING_SCALE * math.log(entries[0].probability / entry.probability)
                sound[self._number(entry.phones)[0]] = cost
            return [sound] if sound else []
        if not entries:
            guessed = pronounce_english([word], self._phones.locale)[word]
            entries = [Entry(word, phones) for phones in guessed]
        in_english = [entry.phones for entry in entries if ARPABET.issuperset(entry.phones)]
        return [{token: 0.0} for token in self._number(in_english[0])] if in_english else []

    def _number(self, base_units: Sequence[str]) -> list[int]:
        return [self._ids[unit] for unit in self._phones.to_units(base_units)]


def _tabulate_costs(phones: PhoneSet, tokens: Sequence[str]) -> Float32s:
    """Return the cost of each pair of tokens. A syllable is never confused with a phone."""
    english = [number for number, token in enumerate(tokens) if token in ARPABET]
    native = [number for number in range(1, len(tokens)) if tokens[number] not in ARPABET]
    syllables = [split_syllable(tokens[number], phones.locale) for number in native]

    romanization = phones.locale.romanization
    tones = [str(syllable.tone) for syllable in syllables]
    between_syllables = _compare(tones, {_MERGED_TONES[romanization]: MERGED_TONE}, OTHER_TONE)
    for part, (merged, similar) in _CONFUSABLE[romanization].items():
        values = [getattr(syllable, part) or "-" for syllable in syllables]
        between_syllables += _compare(values, {similar: SIMILAR, merged: MERGED}, DIFFERENT)

    costs = np.full((len(tokens), len(tokens)), np.inf, np.float32)
    costs[np.ix_(native, native)] = np.minimum(between_syllables, MAX_SUBSTITUTION)
    names = [tokens[number] for number in english]
    costs[np.ix_(english, english)] = _compare(names, _CONFUSABLE_PHONES, 2 * PHONE_GAP)
    costs[BLANK, native] = costs[native, BLANK] = SYLLABLE_GAP
    costs[BLANK, english] = costs[english, BLANK] = PHONE_GAP
    costs[BLANK, BLANK] = 0
    return costs


def _compare(values: Sequence[str], groups: Mapping[str, float], different: float) -> Float32s:
    """Return the cost of each pair of values, given the cost within groups. Later groups win."""
    distinct, numbers = np.unique(values, return_inverse=True)
    position = {str(value): number for number, value in enumerate(distinct)}
    table = np.full((len(distinct), len(distinct)), different, np.float32)
    np.fill_diagonal(table, 0)
    for listed, cost in groups.items():
        for group in listed.split(","):
            for first, second in permutations(group.split(), 2):
                table[position[first], position[second]] = cost
    return table[np.ix_(numbers, numbers)]


@kernel
def _measure_distances(heard: Float32s, spans: Int64s, lost: Float32s, said: Phrases) -> Float32s:
    """Return the cost of recognising each of several phrases as its span of the heard sounds.

    Args:
        heard: The cost of each token at each heard sound, of shape (sounds, tokens).
        spans: For each phrase, the first heard sound and the one after the last.
        lost: Each token's cost of not being recognised at all.
        said: The phrases' sounds.
    """
    distances = np.empty(len(spans), np.float32)
    for phrase, (start, end) in enumerate(spans):
        sounds = said.offsets[phrase], said.offsets[phrase + 1]
        distances[phrase] = _align(heard[start:end], lost, said, sounds, np.inf, False)[-1]
    return distances


@kernel
def _spot_phrases(
    heard: Float32s,
    word_starts: Int64s,
    lost: Float32s,
    said: Phrases,
    limits: Float32s,
) -> list[tuple[int, int, int]]:
    """Return (phrase, start, end) for each span of heard words within a phrase's limit of it.

    Word i has the heard sounds from word_starts[i] to word_starts[i + 1]. The other arguments are
    as for `_measure_distances`.
    """
    nearest = lost.copy()  # each token's least cost anywhere, which rules most phrases out
    for row in heard:
        nearest = np.minimum(nearest, row)

    found = [(0, 0, 0)][:0]  # empty, with a type that Numba can infer
    for phrase, limit in enumerate(limits):
        sounds = said.offsets[phrase], said.offsets[phrase + 1]
        lower_bound = 0.0
        for sound in range(*sounds):
            lower_bound += _match_sound(nearest, said, sound)
        if lower_bound > limit:
            continue
        by_end = _align(heard, lost, said, sounds, limit, True)
        for end in range(1, len(word_starts)):
            if by_end[word_starts[end]] > limit:
                continue
            for start in range(end):
                span = heard[word_starts[start] : word_starts[end]]
                if abs(len(span) - (sounds[1] - sounds[0])) > _MAX_GAPS:
                    continue
                if _align(span, lost, said, sounds, limit, False)[-1] <= limit:
                    found.append((phrase, start, end))
    return found


@kernel
def _align(
    heard: Float32s,
    lost: Float32s,
    said: Phrases,
    sounds: tuple[int, int],
    limit: float,
    starts_anywhere: bool,
) -> Float32s:
    """Return the weighted edit distance from a range of the said sounds to each prefix of `heard`.

    It stops early once all are over the limit. With `starts_anywhere`, the heard sounds before the
    match cost nothing.
    """
    row = np.zeros(len(heard) + 1, np.float32)
    if not starts_anywhere:
        for j in range(len(heard)):
            row[j + 1] = row[j] + heard[j, BLANK]
    for sound in range(*sounds):
        lost_cost = lost[said.tokens[said.starts[sound]]]
        diagonal = row[0]
        row[0] += lost_cost
        least = row[0]
        for j in range(len(heard)):
            substituted = diagonal + _match_sound(heard[j], said, sound)
            diagonal = row[j + 1]
            row[j + 1] = min(substituted, diagonal + lost_cost, row[j] + heard[j, BLANK])
            least = min(least, row[j + 1])
        if least > limit:
            break
    return row


@inner_loop
def _match_sound(token_costs: Float32s, said: Phrases, sound: int) -> float:
    """Return the cost of a said sound's cheapest alternative."""
    best = np.inf
    for alternative in range(said.starts[sound], said.starts[sound + 1]):
        best = min(best, token_costs[said.tokens[alternative]] + said.costs[alternative])
    return best
