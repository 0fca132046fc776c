"""Decode a build's listed names from perfect syllables, and strengthen those that lose.

Each name is decoded alone and inside a query. One that loses, or that wins by less than MARGIN, is
added to every model with a larger share of all queries, and is decoded again. Two things limit
that. The shares come out of one budget, and a name gives its gain back if that makes one of the
log's common queries come out wrong.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lmforge.asr.recognizer import Recognizer
from lmforge.asr.typed_queries import CLEAR_LEAD, Reading, Sounds, Tokens, rank_typed, read_texts
from lmforge.builds.folder import BuildDir
from lmforge.core.arrays import Float64s
from lmforge.core.forks import map_in_forks
from lmforge.core.han import join_words
from lmforge.decode.rescoring import NgramRescorer
from lmforge.lexicon.phrases import Phrase
from lmforge.lexicon.pronounce import Pronouncer
from lmforge.ngram.mixing.phrases import add_phrases
from lmforge.ngram.model import NgramModel
from lmforge.tokenize.encoder import TextEncoder

# Leads are in nats of language model probability.
MARGIN = 1.0  # to aim for, so that a name also wins in queries that were not tried
MAX_ROUNDS = 4
MAX_DOUBLINGS = 8  # of a name's share in one round

# The words before and after a name. Names take the carriers in turn.
CARRIERS = {
    "yue": [("我想去", "嗰邊"), ("搵", "嘅資料"), ("請問", "喺邊度"), ("由", "開始")],
    "cmn": [("我想去", "那边"), ("找", "的资料"), ("请问", "在哪里"), ("从", "开始")],
    "en": [("directions to", "please"), ("find", "near me"), ("where is", "located")],
}


class NameFailure(NamedTuple):
    """A listed name that is not recognised.

    Attributes:
        name: The name.
        loses_to: What is decoded in its place, in spoken form. It may be empty.
        unreadable: Its characters or words that have no reading, if that is the cause.
    """

    name: Phrase
    loses_to: str = ""
    unreadable: Tokens = ()


@dataclass(frozen=True)
class StrengthenedModels:
    """The outcome of `strengthen_names`.

    Attributes:
        model: The first pass's model.
        rescorers: The second pass's models.
        strengthened: How many names were given a larger share. With 0, the models are the build's.
        failures: The names that these models still get wrong, in the order of the list.
    """

    model: NgramModel
    rescorers: list[NgramRescorer]
    strengthened: int
    failures: list[NameFailure]


def strengthen_names(
    build: BuildDir, shares: Float64s, pronouncer: Pronouncer, queries: Sequence[str]
) -> StrengthenedModels:
    """Return a build's models with its failing names strengthened. The build is not changed.

    Args:
        build: A build with its scales for typed syllables.
        shares: The share of all queries that each of the build's names has now. The names that
            fail may gain as much again as all of these together.
        pronouncer: Reads the names and the queries, with the user's own readings.
        queries: Common queries in spoken form. Those that are recognised now must stay so.
    """
    names = _NameSet(build.names(), pronouncer, CARRIERS[build.locale.language])
    guard = _QueryGuard(queries, pronouncer)
    gains = _Gains(shares)
    model = build.model()
    rescorers = build.rescorers()
    original = Recognizer.load(build)
    recognizer = original
    trials = names.decode(names.readable, recognizer)
    rounds = 0
    while True:
        before = gains.added.copy()
        raised = {index: names.readings[index] for index in np.flatnonzero(before).tolist()}
        gains.take_back(guard.find_culprits(raised, original, recognizer))
        if rounds < MAX_ROUNDS:
            # Two names that are nearly homophones cannot both have a margin, so it is sought once.
            wanted = 0 if rounds else MARGIN
            gains.grant({index: each.lead for index, each in trials.items() if each.lead < wanted})
        changed = np.flatnonzero(gains.added != before).tolist()
        if not changed:
            break
        rounds += 1
        model, rescorers = _add_to_models(build, names.phrases, gains.added)
        recognizer = replace(original, decoder=original.ctc_decoder.with_model(model, rescorers))
        spellings = _SpellingIndex({index: names.readings[index] for index in changed})
        in_doubt = [
            index
            for index, trial in trials.items()
            if trial.lead < CLEAR_LEAD
            or before[index] > 0
            or spellings.find_rivals(names.readings[index])
        ]
        trials |= names.decode(in_doubt, recognizer)

    failures = [
        names.describe_failure(index, trials.get(index))
        for index in range(len(names.phrases))
        if index not in trials or trials[index].loses_to is not None
    ]
    return StrengthenedModels(model, rescorers, len(raised), failures)


def _add_to_models(
    build: BuildDir, names: Sequence[Phrase], shares: Float64s
) -> tuple[NgramModel, list[NgramRescorer]]:
    """Return the models of both passes, with each name's share added."""
    chosen = np.flatnonzero(shares)
    if not len(chosen):
        return build.model(), build.rescorers()
    texts = [names[index].spoken for index in chosen.tolist()]

    def add(model: NgramModel, encoder: TextEncoder) -> NgramModel:
        return add_phrases(model, encoder.sentences(texts), shares[chosen], whole_only=True)

    rescorers = [replace(each, model=add(each.model, each.units)) for each in build.rescorers()]
    return add(build.model(), build.processor.units), rescorers


class _Trial(NamedTuple):
    """How a name fares, in the worse of its contexts.

    Attributes:
        lead: How much better it is than the best text without it, or negative if it loses. A
            listed name that sounds the same and has no lower precedence counts as the name itself.
        loses_to: What is decoded in its place, or None if it is recognised.
    """

    lead: float
    loses_to: str | None


class _NameSet:
    """The listed names with their readings, grouped by sound."""

    def __init__(
        self, phrases: Sequence[Phrase], pronouncer: Pronouncer, carriers: Iterable[Sequence[str]]
    ) -> None:
        self.phrases = phrases
        self.readings = read_texts([phrase.spoken for phrase in phrases], pronouncer)
        self.readable = [index for index, each in enumerate(self.readings) if all(each.sounds)]
        self._carriers = [read_texts(parts, pronouncer) for parts in carriers]
        self._homophones = defaultdict(list)
        for index in self.readable:
            self._homophones[self.readings[index].phones].append(index)

    def decode(self, indices: Sequence[int], recognizer: Recognizer) -> dict[int, _Trial]:
        """Decode some of the names, each alone and in its carrier."""
        trials = map_in_forks(partial(self._decode_one, recognizer), indices)
        return dict(zip(indices, trials, strict=True))

    def _decode_one(self, recognizer: Recognizer, index: int) -> _Trial:
        reading = self.readings[index]
        # Only one of several homophones can win, so they are not set against each other.
        accepted = [
            self.readings[other].tokens
            for other in self._homophones[reading.phones]
            if self._get_precedence(other) >= self._get_precedence(index)
        ]

        def is_right(tokens: Tokens) -> bool:
            return any(_contains(tokens, name) for name in accepted)

        lead = math.inf
        loses_to = None
        nothing = Reading((), ())
        for before, after in ((nothing, nothing), self._carriers[index % len(self._carriers)]):
            ranked = rank_typed(
                recognizer, f"{before.typed} {reading.typed} {after.typed}", is_right
            )
            right = min((each.cost for each in ranked if is_right(each.tokens)), default=math.inf)
            wrong = min((e.cost for e in ranked if not is_right(e.tokens)), default=math.inf)
            lead = min(lead, wrong - right if ranked else -math.inf)
            best = ranked[0].tokens if ranked else ()
            # Inside a query, the words around a name may rightly choose one of its homophones.
            is_recognized = is_right(best) if before.tokens else _contains(best, reading.tokens)
            if loses_to is None and not is_recognized:
                # A carrier is Han characters, which keep their number even if they are wrong.
                end = len(best) - len(after.tokens)
                loses_to = join_words(list(best[len(before.tokens) : end]))
        return _Trial(lead, loses_to)

    def _get_precedence(self, index: int) -> tuple[float, bool]:
        """Return what decides among homophones: the boost, then 粉嶺 before Fanling."""
        phrase = self.phrases[index]
        return phrase.boost, not phrase.spoken.isascii()

    def describe_failure(self, index: int, trial: _Trial | None) -> NameFailure:
        """Return the failure of a name that lost its trial, or that could not be read."""
        if trial:
            return NameFailure(self.phrases[index], loses_to=trial.loses_to or "")
        pairs = zip(self.readings[index].tokens, self.readings[index].sounds, strict=True)
        unreadable = tuple(token for token, sound in pairs if not sound)
        return NameFailure(self.phrases[index], unreadable=unreadable)


def _contains(tokens: Tokens, part: Tokens) -> bool:
    return f" {' '.join(part)} " in f" {' '.join(tokens)} "


class _SpellingIndex:
    """Finds which of some names spell a stretch of a text's sounds in another way.

    Strengthening a name can take a text's place only there. A stretch is two tokens, or the whole
    of a name that has only one.
    """

    def __init__(self, names: Mapping[int, Reading]) -> None:
        self._names: dict[Sounds, dict[Tokens, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, name in names.items():
            stretches = list(_list_pairs(name)) or [name]
            for stretch in stretches:
                self._names[stretch.sounds][stretch.tokens].append(index)

    def find_rivals(self, text: Reading) -> set[int]:
        """Return the indices of the names that sound like a part of the text, but differ."""
        singles = map(Reading, zip(text.tokens), zip(text.sounds))
        return {
            index
            for stretch in (*singles, *_list_pairs(text))
            for tokens, indices in self._names.get(stretch.sounds, {}).items()
            if tokens != stretch.tokens
            for index in indices
        }


def _list_pairs(text: Reading) -> Iterator[Reading]:
    return map(Reading, pairwise(text.tokens), pairwise(text.sounds))


class _QueryGuard:
    """Common queries, which strengthening must not make wrong."""

    def __init__(self, queries: Sequence[str], pronouncer: Pronouncer) -> None:
        self._queries = queries
        self._pronouncer = pronouncer

    @cached_property
    def _readings(self) -> list[Reading]:
        return read_texts(self._queries, self._pronouncer)

    def find_culprits(
        self, names: Mapping[int, Reading], before: Recognizer, after: Recognizer
    ) -> list[int]:
        """Return the indices of the strengthened names that have made a right query wrong."""
        if not names:
            return []
        spellings = _SpellingIndex(names)

        def blame(query: Reading) -> set[int]:
            decoded = self._decode(query, after)
            if decoded == query.tokens or self._decode(query, before) != query.tokens:
                return set()
            rivals = spellings.find_rivals(query)
            intruders = set(decoded) - set(query.tokens)
            return {index for index in rivals if intruders & set(names[index].tokens)} or rivals

        at_risk = [query for query in self._readings if spellings.find_rivals(query)]
        return sorted(set().union(*map_in_forks(blame, at_risk)))

    @staticmethod
    def _decode(query: Reading, recognizer: Recognizer) -> Tokens:
        ranked = rank_typed(recognizer, query.typed, lambda tokens: tokens == query.tokens)
        return ranked[0].tokens if ranked else ()


class _Gains:
    """The share of all queries that each name has gained, within the budget."""

    def __init__(self, shares: Float64s) -> None:
        self.added = np.zeros(len(shares))
        self._shares = shares
        self._previous = np.zeros(len(shares))
        self._stopped: set[int] = set()

    def grant(self, leads: dict[int, float]) -> None:
        """Raise names from their leads to MARGIN, the cheapest first, while the budget lasts."""
        requests = []
        for index, lead in leads.items():
            if index not in self._stopped:
                # Whole doublings, so that rounding in the models cannot change the result.
                doublings = math.ceil(min(MAX_DOUBLINGS, 1 + (MARGIN - lead) / math.log(2)))
                share = self._shares[index] + self.added[index]
                requests.append((share * (2**doublings - 1), index))
        remaining = self._shares.sum() - self.added.sum()
        for gain, index in sorted(requests):
            if gain > remaining:
                break
            remaining -= gain
            self._previous[index] = self.added[index]
            self.added[index] += gain

    def take_back(self, indices: Sequence[int]) -> None:
        """Undo these names' last gain, or the second time all of it, and raise them no more."""
        for index in indices:
            self.added[index] = self._previous[index]
            self._previous[index] = 0
        self._stopped.update(indices)
