"""Loads a build's decoders, and turns text into input for them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from lmforge.asr.simulated_channel import Channel
from lmforge.asr.syllable_parser import SyllableReader
from lmforge.asr.tune import Utterances
from lmforge.builds.folder import Build
from lmforge.builds.graphs import Inventory, graph_for, spelled_for
from lmforge.builds.scales import SIMULATED
from lmforge.core.errors import UserError
from lmforge.core.han import is_han
from lmforge.core.vocabulary import Vocabulary
from lmforge.decode.beam_search import BEAM
from lmforge.decode.decoder import Decoder
from lmforge.decode.emissions import Frames, from_posteriors
from lmforge.graph.lexicon_fst import Spellings
from lmforge.graph.lg import search_graph
from lmforge.graph.tokens.inventory import coverage
from lmforge.graph.tokens.token_table import Recogniser
from lmforge.lexicon.phones import phone_set
from lmforge.lexicon.pronounce import pronounce
from lmforge.ngram.backoff import probabilities
from lmforge.ngram.history_probs import stationary_masses
from lmforge.ngram.model import Model

MIN_COVERAGE = 0.5  # of the build's running text, that a recogniser's tokens must spell
MAX_SPOKEN = 300  # characters of a text that is turned into frames


def word_frequencies(build: Build) -> dict[str, float]:
    """Return how often each word of the build's model occurs in text that the model generates.

    So each source counts by its weight in the mixture. A word that is in no source gets 0, since
    the probability that smoothing gives it says nothing of real text.
    """
    model = build.model()
    if model.order > 1:
        marginals = stationary_masses(model)[0]
    else:
        marginals = probabilities(model.levels[0].logprobs)
    seen = build.word_counts()
    ids = model.vocabulary.ids
    return {
        word: float(marginals[ids[word]]) if word in seen else 0.0
        for word in model.vocabulary.ordinary_words
    }


def open_decoder(
    build: Build, inventory: Inventory, rescore: bool = True, beam: float = BEAM
) -> Decoder:
    """Load a build's decoder for one acoustic model, compiling its graph if need be.

    Args:
        build: The build.
        inventory: The acoustic model's phone set or token table.
        rescore: Whether to load the second pass's models.
        beam: The width of the search, in nats.

    Returns:
        The decoder.

    Raises:
        UserError: The tokens cover less than MIN_COVERAGE of the build's running text.
    """
    spelled = spelled_for(build, inventory)
    if isinstance(inventory, Recogniser):
        covered = coverage(spelled.lexicon, build.word_counts()).overall
        if covered < MIN_COVERAGE:  # only then is it worth loading the model to weigh the sources
            covered = coverage(spelled.lexicon, word_frequencies(build)).overall
        if covered < MIN_COVERAGE:
            raise UserError(
                f"these tokens spell only {covered:.0%} of the build's text; "
                "give the acoustic model's own list, or name its phone set with --phones"
            )
    graph = graph_for(build, inventory)
    words = Vocabulary.of(graph.words)
    spellings = Spellings.of(spelled.lexicon, words, spelled.tokens, spelled.silence)
    scorers = build.scorers() if rescore else ()
    return Decoder(graph, scorers, spellings, build.processor.tokenizer.text, beam)


def unigram_decoder(build: Build, inventory: Inventory, flat: bool = False) -> Decoder:
    """Return a baseline decoder with only the model's unigrams, made uniform if `flat`."""
    model = build.model()
    spelled = spelled_for(build, inventory)
    level = replace(model.levels[0], backoffs=np.zeros_like(model.levels[0].backoffs))
    if flat:
        level = replace(level, logprobs=np.full_like(level.logprobs, -np.log10(len(level))))
    graph = search_graph(Model(model.vocabulary, (level,)), spelled.lexicon, spelled.tokens)
    return Decoder(graph, text=build.processor.tokenizer.text)


class SyllableDecoder:
    """A build's decoder over whole syllables, with the ways to make frames without audio."""

    def __init__(self, build: Build, rescore: bool = True, beam: float = BEAM) -> None:
        self.phones = phone_set(build.locale)
        self.decoder = open_decoder(build, self.phones, rescore, beam)
        graph = self.decoder.graph
        self.reader = SyllableReader(
            self.phones, graph.tokens, set(graph.words), build.lexicon(), build.processor.normalizer
        )

    def frames(self, texts: Sequence[str], kind: str) -> Iterator[Frames]:
        """Spoken form as TYPED syllables, or SIMULATED posteriors. What has no reading is silent.

        Readings come from the shipped dictionary and not from the build, so every build of a
        locale is given the same frames.
        """
        tokens = self.decoder.graph.tokens
        ids = {token: number for number, token in enumerate(tokens)}
        for text in texts:
            items = [(item, said) for item, said in pronounce(text, self.phones.locale) if said]
            if kind == SIMULATED:
                units = self.phones.spell(unit for _, said in items for unit in said)
                posteriors = self._channel.posteriors([ids[unit] for unit in units])
                yield from_posteriors(posteriors, len(tokens))
            else:
                typed = (" ".join(said) if is_han(item) else item for item, said in items)
                yield self.reader.frames(" ".join(typed))

    def utterances(self, texts: Sequence[str], kind: str) -> Utterances:
        return lambda: zip(self.frames(texts, kind), texts, strict=True)

    @cached_property
    def _channel(self) -> Channel:
        return Channel(self.decoder.graph.tokens)
