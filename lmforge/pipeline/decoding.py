"""A build's decoders, and text as input for them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from lmforge.core.errors import UserError
from lmforge.core.han import is_han
from lmforge.core.vocabulary import Vocabulary
from lmforge.decode.decoder import Decoder
from lmforge.decode.frames import Frames, from_posteriors
from lmforge.decode.search import BEAM
from lmforge.decode.syllables import SyllableReader
from lmforge.evaluate.channel import Channel
from lmforge.evaluate.tuning import Utterances
from lmforge.graph.compile import search_graph
from lmforge.graph.inventory import coverage
from lmforge.graph.recogniser import Recogniser
from lmforge.graph.spellings import Spellings
from lmforge.lexicon.phones import phone_set
from lmforge.lexicon.pronounce import pronounce
from lmforge.ngram.model import Model
from lmforge.pipeline.folder import Build
from lmforge.pipeline.graphs import Inventory, graph_for, spelled_for
from lmforge.pipeline.scales import SIMULATED

LEAST_COVERAGE = 0.5  # of the build's running text, that a recogniser's tokens must spell
MAX_SPOKEN = 300  # characters of a text that is turned into frames


def open_decoder(
    build: Build, inventory: Inventory, rescore: bool = True, beam: float = BEAM
) -> Decoder:
    spelled = spelled_for(build, inventory)
    if isinstance(inventory, Recogniser):
        covered = coverage(spelled.lexicon, build.word_counts()).overall
        if covered < LEAST_COVERAGE:
            raise UserError(
                f"these tokens spell only {covered:.0%} of the build's text; "
                "give the acoustic model's own list, or name its phone set with --phones"
            )
    graph, text = graph_for(build, inventory), build.processor.tokenizer.text
    words = Vocabulary.of(graph.words)
    spellings = Spellings.of(spelled.lexicon, words, spelled.tokens, spelled.silence)
    return Decoder(graph, build.scorers() if rescore else (), spellings, text, beam)


def unigram_decoder(build: Build, inventory: Inventory, flat: bool = False) -> Decoder:
    """What the model's longer n-grams are measured against; or if `flat`, the whole model."""
    model, spelled = build.model(), spelled_for(build, inventory)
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
