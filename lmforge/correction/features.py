"""The evidence for an edit, as numbers for the correction model to weigh.

Each edit is of one kind, and the kinds weigh the same evidence differently. A listed name is judged
by its sound and by how odd the heard words are, and hardly by its own probability, which depends on
the weight that the recipe gave its list.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from lmforge.core.arrays import Float64s
from lmforge.core.cmudict import load_cmudict
from lmforge.core.han import is_han, join_words
from lmforge.core.locale import Locale
from lmforge.core.vocabulary import UNK
from lmforge.correction.channel import OTHER_TONE, Channel, Heard
from lmforge.correction.comparison import (
    NgramComparison,
    WordComparison,
    compare_ngrams,
    compare_words,
    find_boundaries,
)
from lmforge.correction.edits import Edit
from lmforge.correction.names import NameMatch
from lmforge.decode.rescoring import NgramRescorer
from lmforge.lexicon.dictionary import load_dictionary
from lmforge.ngram.score import score

MAX_GAIN = 8.0  # nats
MAX_NAME_SYLLABLES = 6
MAX_SURPRISAL = 40.0
SPELLING_COST = 9.0  # of an unlisted English word, on top of that of <unk>
FAMILIAR_COST = 5.5  # for each word of a clause
FAR_DISTANCE = 5.0
MAX_HOMOPHONE_DISTANCE = 0.8
MAX_WORD_LENGTH = 4  # characters; a longer word of the dictionary counts as this long
MIN_DICTIONARY_GAIN = -10.0
MAX_DICTIONARY_GAIN = 15.0


class Features(NamedTuple):
    """The features of one edit. Those that do not apply to it are 0, and costs are in nats."""

    # Edits of Chinese
    chinese: float = 0  # 1; its weight is the prior for leaving text alone
    character_gain: float = 0  # the fall in the clause's cost under the character model
    word_gain: float = 0  # and under the word model
    capped_character_gain: float = 0  # the same, up to MAX_GAIN
    capped_word_gain: float = 0
    sound_distance: float = 0  # the channel's cost
    changed: float = 0  # characters
    added: float = 0
    removed: float = 0
    heard_rarity: float = 0  # the unigram cost of what is replaced
    new_rarity: float = 0  # and of its replacement
    longest_ngram: float = 0  # the order of the model's longest n-gram that ends in or after it
    clause_cost: float = 0  # for each word, which is high in text unlike the build's
    log_clause_length: float = 0
    unfamiliarity: float = 0  # clause_cost above FAMILIAR_COST, unless the edit makes a name
    near_distance: float = 0  # sound_distance up to that of a tone, unless it makes a name
    far_distance: float = 0  # sound_distance above FAR_DISTANCE
    # What the dictionary says of them, which knows words and idioms that a build has not seen
    dictionary_gain: float = 0  # the fall in cost under its unigrams
    heard_word_length: float = 0  # of its longest word that holds all that is replaced
    new_word_length: float = 0  # and that holds all of the replacement
    is_variant: float = 0  # both are words of one sound, as two spellings of a word are
    # Those that make a listed name
    name: float = 0
    name_syllables: float = 0
    name_surprisal: float = 0  # what the heard words in its place add to the clause's cost
    name_distance: float = 0
    name_gain: float = 0
    name_dictionary_gain: float = 0
    name_changed: float = 0
    name_longest_ngram: float = 0
    name_is_short: float = 0  # two syllables, which many ordinary words share
    name_is_clause: float = 0
    name_splits_words: float = 0  # the ends of the name that fall inside a word of the dictionary
    # Edits of English
    english: float = 0
    english_gain: float = 0
    english_distance: float = 0
    english_unlisted: float = 0  # whether a heard word is in neither the build nor CMUdict
    english_unseen: float = 0  # whether the build lacks a real word, and so cannot judge it
    english_name_syllables: float = 0
    # Either
    name_log_boost: float = 0
    breaks_name: float = 0  # whether a listed name was heard there
    # In an n-best list
    not_alternative: float = 0  # no hypothesis makes this edit
    alternative: float = 0
    alternative_log_rank: float = 0
    alternative_share: float = 0  # of the hypotheses that make it
    alternative_distance: float = 0
    alternative_added: float = 0
    alternative_changed: float = 0
    alternative_gain: float = 0
    alternative_longest_ngram: float = 0


class Candidate(NamedTuple):
    """An edit, and where it came from.

    Attributes:
        edit: The edit, with no unchanged words at its ends.
        name: The longest listed name that it makes, if any.
        ranks: Those of the recogniser's alternatives that make it, from 1.
        num_alternatives: The length of the n-best list, less its best text.
        is_only_confusion: Whether nothing but a tuned confusion suggested it.
    """

    edit: Edit
    name: NameMatch | None
    ranks: list[int]
    num_alternatives: int
    is_only_confusion: bool


class FeatureExtractor:
    """Computes the features of edits with a build's second-pass models.

    A build that lacks a character model or a word model uses another in its place.
    """

    def __init__(
        self, rescorers: Sequence[NgramRescorer], channel: Channel, locale: Locale
    ) -> None:
        by_units = {rescorer.name: rescorer for rescorer in rescorers}
        self._characters = by_units.get("char", rescorers[0])
        self._words = by_units.get("word", rescorers[-1])
        self._channel = channel
        self._dictionary = load_dictionary(locale)

    def is_known(self, text: str) -> bool:
        """Return whether the character model lists a short text as one n-gram."""
        sentences = self._characters.units.sentences([text])
        orders = score(self._characters.model, sentences).orders[1:-1]  # less <s> and </s>
        return UNK not in sentences.ids and bool(orders[-1] >= len(orders))

    def keep_promising(self, heard: Heard, edits: Sequence[Edit]) -> list[Edit]:
        """Return the edits whose gain under the character model is over half their distance."""
        if not edits:
            return []
        texts = [join_words(edit.apply(heard.words)) for edit in edits]
        costs = self._characters.costs([join_words(list(heard.words)), *texts])
        spelling = [self._price_spelling(heard.words[edit.start : edit.end]) for edit in edits]
        is_promising = costs[0] + spelling - costs[1:] > self._channel.measure(heard, edits) / 2
        return [edit for edit, is_kept in zip(edits, is_promising, strict=True) if is_kept]

    def extract(
        self, heard: Heard, candidates: Sequence[Candidate], matches: Sequence[NameMatch]
    ) -> Float64s:
        """Return a row of `Features` for each candidate.

        Args:
            heard: The clause.
            candidates: Its candidate edits.
            matches: All of its spans that sound like listed names, the exact ones among them.
        """
        if not candidates:
            return np.empty((0, len(Features._fields)))
        words = heard.words
        edits = [candidate.edit for candidate in candidates]
        texts = [join_words(list(words)), *(join_words(edit.apply(words)) for edit in edits)]
        distances = self._channel.measure(heard, edits).tolist()
        by_characters = compare_ngrams(self._characters, texts)

        name_spans = list({c.name.edit[:2] for c in candidates if c.name})
        without_names = [join_words([*words[:start], *words[end:]]) for start, end in name_spans]
        word_costs = self._words.costs([*texts, *without_names])
        word_gains = (word_costs[0] - word_costs[1:]).tolist()
        surprisals = dict(zip(name_spans, word_gains[len(edits) :], strict=True))
        boundaries = find_boundaries(self._dictionary, words) if name_spans else set()
        heard_names = [m.edit for m in matches if words[m.edit.start : m.edit.end] == m.edit.words]

        rows = []
        for index, candidate in enumerate(candidates):
            edit, name, *_ = candidate
            replaced = words[edit.start : edit.end]
            distance = distances[index]
            word_gain = word_gains[index]
            if is_han((*replaced, *edit.words)[0]):
                found = _describe_chinese(edit, words, by_characters[index], word_gain, distance)
                found |= _describe_words(compare_words(self._dictionary, words, edit), distance)
                found |= _describe_rank(candidate, found)
                if name:
                    found |= _describe_name(name, found, surprisals[name.edit[:2]], boundaries)
                else:
                    found["unfamiliarity"] = max(found["clause_cost"] - FAMILIAR_COST, 0)
                    found["near_distance"] = min(distance, OTHER_TONE)
            else:
                found = self._describe_english(replaced, name, word_gain, distance)
            found["name_log_boost"] = name.log_boost if name else 0
            found["breaks_name"] = any(_breaks(candidate, each) for each in heard_names)
            rows.append(Features(**found))
        return np.array(rows, np.float64)

    def _describe_english(
        self, replaced: Sequence[str], name: NameMatch | None, word_gain: float, distance: float
    ) -> dict[str, float]:
        """Return the features of an edit of English."""
        spelling_cost = self._price_spelling(replaced)
        is_unseen = any(word not in self._words.model.vocabulary for word in replaced)
        return {
            "english": 1,
            "english_gain": min(word_gain + spelling_cost, 2 * MAX_GAIN),
            "english_distance": distance,
            "english_unlisted": spelling_cost > 0,
            "english_unseen": is_unseen and not spelling_cost and not name,
            "english_name_syllables": min(name.syllables, 4) if name else 0,
        }

    def _price_spelling(self, words: Sequence[str]) -> float:
        """Return a cost for words in neither the build nor CMUdict, which all score as <unk>."""
        vocabulary = self._words.model.vocabulary
        unseen = (word for word in words if not is_han(word) and word not in vocabulary)
        return SPELLING_COST * sum(word not in load_cmudict() for word in unseen)


def _describe_chinese(
    edit: Edit, words: Sequence[str], ngrams: NgramComparison, word_gain: float, distance: float
) -> dict[str, float]:
    """Return the features that every edit of Chinese has."""
    growth = len(edit.words) - (edit.end - edit.start)
    return {
        "chinese": 1,
        "character_gain": ngrams.gain,
        "word_gain": word_gain,
        "capped_character_gain": min(ngrams.gain, MAX_GAIN),
        "capped_word_gain": min(word_gain, MAX_GAIN),
        "sound_distance": distance,
        "far_distance": max(distance - FAR_DISTANCE, 0),
        "changed": Levenshtein.distance(words[edit.start : edit.end], edit.words),
        "added": max(growth, 0),
        "removed": max(-growth, 0),
        "heard_rarity": ngrams.heard_rarity,
        "new_rarity": ngrams.new_rarity,
        "longest_ngram": ngrams.longest_ngram,
        "clause_cost": (ngrams.cost + min(ngrams.gain, 0)) / (len(words) + 1),
        "log_clause_length": math.log(len(words)),
    }


def _describe_words(compared: WordComparison, distance: float) -> dict[str, float]:
    """Return the features that the dictionary gives an edit of Chinese."""
    are_words = min(compared.heard_length, compared.new_length) > 1
    return {
        "dictionary_gain": min(max(compared.gain, MIN_DICTIONARY_GAIN), MAX_DICTIONARY_GAIN),
        "heard_word_length": min(compared.heard_length, MAX_WORD_LENGTH),
        "new_word_length": min(compared.new_length, MAX_WORD_LENGTH),
        "is_variant": are_words and distance < MAX_HOMOPHONE_DISTANCE,
    }


def _describe_name(
    name: NameMatch, shared: Mapping[str, float], surprisal: float, boundaries: set[int]
) -> dict[str, float]:
    """Return the features of an edit that makes a Chinese name, given those that all have."""
    start, end, _ = name.edit
    return {
        "name": 1,
        "name_syllables": min(name.syllables, MAX_NAME_SYLLABLES),
        "name_surprisal": min(surprisal, MAX_SURPRISAL),
        "name_distance": shared["sound_distance"],
        "name_gain": shared["word_gain"],
        "name_dictionary_gain": shared["dictionary_gain"],
        "name_changed": shared["changed"],
        "name_longest_ngram": shared["longest_ngram"],
        "name_is_short": name.syllables <= 2,
        "name_is_clause": start == 0 and end == max(boundaries),
        "name_splits_words": len({start, end} - boundaries),
    }


def _describe_rank(candidate: Candidate, shared: Mapping[str, float]) -> dict[str, float]:
    """Return the features that an n-best list gives an edit, given those that all have."""
    if not candidate.ranks:
        return {"not_alternative": candidate.num_alternatives > 0}
    return {
        "alternative": 1,
        "alternative_log_rank": math.log(candidate.ranks[0]),
        "alternative_share": len(candidate.ranks) / (candidate.num_alternatives + 1),
        "alternative_distance": shared["sound_distance"],
        "alternative_added": shared["added"],
        "alternative_changed": shared["changed"],
        "alternative_gain": shared["word_gain"],
        "alternative_longest_ngram": shared["longest_ngram"],
    }


def _breaks(candidate: Candidate, heard_name: Edit) -> bool:
    """Return whether a candidate alters a name that was heard, and makes none much longer."""
    edit = candidate.edit
    if edit.start >= heard_name.end or edit.end <= heard_name.start:
        return False
    return not candidate.name or len(candidate.name.edit.words) < len(heard_name.words) + 2
