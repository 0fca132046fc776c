"""Decode without audio: from typed syllables, or from simulated posteriors."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from lmforge.asr.recognizer import open_decoder
from lmforge.asr.simulated_channel import SimulatedChannel
from lmforge.asr.syllable_parser import SyllableParser
from lmforge.asr.tune import Utterances
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import SIMULATED
from lmforge.core.han import is_han
from lmforge.decode.beam_search import BEAM
from lmforge.decode.emissions import Emissions, make_emissions
from lmforge.lexicon.phones import get_phone_set
from lmforge.lexicon.pronounce import pronounce

MAX_SPOKEN_LENGTH = 300  # characters of a text that is turned into frames


class SyllableDecoder:
    """A build's decoder over whole syllables, with the ways to make frames without audio."""

    def __init__(self, build: BuildDir, rescore: bool = True, beam: float = BEAM) -> None:
        self.phones = get_phone_set(build.locale)
        self.decoder = open_decoder(build, self.phones, rescore, beam)
        graph = self.decoder.graph
        self.reader = SyllableParser(
            self.phones, graph.tokens, set(graph.words), build.lexicon(), build.processor.normalizer
        )

    def emissions(self, texts: Sequence[str], kind: str) -> Iterator[Emissions]:
        """Spoken form as TYPED syllables, or SIMULATED posteriors. What has no reading is silent.

        Readings come from the shipped dictionary and not from the build, so every build of a
        locale is given the same frames.
        """
        tokens = self.decoder.graph.tokens
        ids = {token: number for number, token in enumerate(tokens)}
        for text in texts:
            items = [(item, said) for item, said in pronounce(text, self.phones.locale) if said]
            if kind == SIMULATED:
                units = self.phones.to_units(unit for _, said in items for unit in said)
                posteriors = self._channel.posteriors([ids[unit] for unit in units])
                yield make_emissions(posteriors, len(tokens))
            else:
                typed = (" ".join(said) if is_han(item) else item for item, said in items)
                yield self.reader.emissions(" ".join(typed))

    def utterances(self, texts: Sequence[str], kind: str) -> Utterances:
        return lambda: zip(self.emissions(texts, kind), texts, strict=True)

    @cached_property
    def _channel(self) -> SimulatedChannel:
        return SimulatedChannel(self.decoder.graph.tokens)
