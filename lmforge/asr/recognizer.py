"""The recogniser: a build, loaded once, that turns speech, posteriors or syllables into text."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmforge.acoustic.inference import (
    MAX_AUDIO_SECONDS,
    ClipFrames,
    SegmentFrames,
    compute_segments,
)
from lmforge.asr.loading import (
    SpeechModel,
    get_scales_key,
    map_acoustic_columns,
    open_acoustic,
    open_decoder,
)
from lmforge.asr.results import Transcript
from lmforge.asr.syllable_parser import SyllableParser
from lmforge.audio.segment import SAMPLE_RATE
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import TYPED, read_scales
from lmforge.core.cpu_time import measure_cpu_time
from lmforge.core.errors import UserError, option
from lmforge.core.han import join_words
from lmforge.decode.alignment import WordTiming
from lmforge.decode.beam_search import BEAM
from lmforge.decode.columns import ColumnMap, map_columns
from lmforge.decode.ctc import CtcDecoder
from lmforge.decode.decoder import RESCORE_NBEST, Decoder, Hypothesis
from lmforge.decode.emissions import Emissions
from lmforge.decode.rescoring import Rescorer
from lmforge.decode.scales import Scales
from lmforge.kaldi.decoder import FirstPass, GmmDecoder
from lmforge.kaldi.model import GmmModel
from lmforge.lexicon.phones import get_phone_set
from lmforge.normalize.normalizer import Normalizer


@dataclass(frozen=True)
class Recognizer:
    """A build's decoder and scales for one kind of input. Make one with `load`.

    It is immutable, and threads may share it. It never reads the build again, so it goes on working
    when the folder is rebuilt or removed. `dataclasses.replace` makes a cheap variant of it.

    Attributes:
        decoder: The search over the graph for this input, with its rescorers.
        scales: The weights of the decoder's costs.
        scales_key: The key under which a build keeps the scales for this input.
        column_map: What the columns of the input's posteriors stand for.
        normalizer: The build's normaliser, which gives the spoken form of references.
        parser: The reader of typed syllables, if they are the input.
        acoustic: The acoustic model, if speech is the input.
    """

    decoder: Decoder[Any]
    scales: Scales
    scales_key: str
    column_map: ColumnMap
    normalizer: Normalizer
    parser: SyllableParser | None = None
    acoustic: "SpeechModel | None" = None

    @classmethod
    def load(
        cls,
        build: BuildDir,
        *,
        acoustic: "SpeechModel | Path | str | None" = None,
        column_map: ColumnMap | None = None,
        rescore: bool = True,
        beam: float = BEAM,
        rescorers: Sequence[Rescorer] = (),
    ) -> Self:
        """Load a build for speech, for posteriors or, given neither, for typed syllables.

        Args:
            build: The build. The graph for this input is compiled if the build lacks it.
            acoustic: For speech, an acoustic model, or its folder or name.
            column_map: For the posteriors of a model that runs elsewhere, their columns.
            rescore: Whether the second pass uses the build's own models.
            beam: The width of the search, in nats.
            rescorers: Further costs for the second pass.

        Raises:
            UserError: The build or the acoustic model cannot be read, or they do not fit.
        """
        if isinstance(acoustic, Path | str):
            acoustic = open_acoustic(acoustic, build.locale)
        if acoustic is not None:
            column_map = map_acoustic_columns(acoustic, build.locale)
        if rescore:
            rescorers = [*build.rescorers(), *rescorers]
        normalizer = build.processor.normalizer

        if column_map is None:
            syllables = get_phone_set(build.locale)
            column_map = map_columns(syllables)
            typed = open_decoder(build, syllables, rescorers, beam)
            words = set(typed.graph.words)
            parser = SyllableParser(
                syllables, typed.graph.tokens, words, build.lexicon(), normalizer
            )
            return cls(typed, read_scales(build, TYPED), TYPED, column_map, normalizer, parser)
        decoder: Decoder[Any]
        if isinstance(acoustic, GmmModel):
            decoder = GmmDecoder(build, acoustic, rescorers, beam)
        else:
            decoder = open_decoder(build, column_map.inventory, rescorers, beam)
        key = get_scales_key(acoustic, column_map)
        return cls(decoder, read_scales(build, key), key, column_map, normalizer, None, acoustic)

    @property
    def ctc_decoder(self) -> CtcDecoder:
        """The decoder, for what needs posteriors or LG. A GMM-HMM's raises UserError."""
        if not isinstance(self.decoder, CtcDecoder):
            raise UserError("a GMM-HMM takes only speech, and has no posteriors to decode")
        return self.decoder

    def prepare(self, frames: NDArray[np.float16], nbest: int = 1) -> Emissions | FirstPass:
        """Return the decoder's input for an acoustic model's frames, of which there may be none.

        For a GMM-HMM this runs Kaldi's search, which finds at least `nbest` texts if it can.
        """
        if isinstance(self.decoder, GmmDecoder):
            return self.decoder.run_first_pass(frames.astype(np.float32), nbest)
        if not len(frames):
            frames = np.empty((0, len(self.column_map.names)), np.float16)
        return self.column_map.make_emissions(frames)

    def decode(self, heard: Emissions | FirstPass, nbest: int = 1) -> list[Hypothesis]:
        """Return up to `nbest` distinct texts, best first. There are none if no path fits.

        Raises:
            UserError: The emissions are too flat to search.
        """
        return self.decoder.decode(heard, self.scales, nbest)

    def decode_posteriors(self, posteriors: ArrayLike, nbest: int = 1) -> list[Hypothesis]:
        """Decode CTC probabilities, log-probabilities or logits, of shape (frames, tokens).

        Raises:
            UserError: The array does not fit `column_map`, or a frame is not a distribution.
        """
        decoder = self.ctc_decoder
        emissions = self.column_map.make_emissions(np.asarray(posteriors))
        return decoder.decode(emissions, self.scales, nbest)

    def decode_syllables(self, line: str, nbest: int = 1) -> list[Hypothesis]:
        """Decode Jyutping or Pinyin, which may lack tones and hold English words.

        Raises:
            UserError: As for `parse_syllables`.
        """
        return self.decode(self.parse_syllables(line), nbest)

    def parse_syllables(self, line: str) -> Emissions:
        """Return the emissions of a line of typed syllables.

        Raises:
            UserError: The line has something that is neither a syllable nor an English word, or
                the recogniser was loaded for another input.
        """
        if self.parser is None:
            raise UserError("this recogniser was loaded for an acoustic model, not for syllables")
        return self.parser.parse(line)

    def transcribe(
        self, samples: ArrayLike, sample_rate: int = SAMPLE_RATE, nbest: int = 1
    ) -> Transcript:
        """Return the text of some audio, with the time of each word.

        Args:
            samples: Floats of full scale 1, or 16-bit or 32-bit PCM, in one or more channels.
            sample_rate: In Hz.
            nbest: The most hypotheses to return.

        Raises:
            UserError: There is no acoustic model, or the array is not audio or is too long.
        """
        if self.acoustic is None:
            raise UserError("to transcribe speech, load the build with " + option("acoustic"))
        from lmforge.audio.read import convert_samples  # needs the extra `audio`

        mono = convert_samples(samples, sample_rate, MAX_AUDIO_SECONDS)
        transcript = self._transcribe_segments(compute_segments(self.acoustic, mono), nbest)
        return replace(transcript, seconds=round(len(mono) / SAMPLE_RATE, 2))

    def transcribe_clip(self, computed: ClipFrames, nbest: int = 1) -> Transcript:
        """Return the transcript of a clip that `compute_frames` has run through the model."""
        transcript = self._transcribe_segments(computed.segments, nbest)
        return replace(
            transcript,
            id=computed.clip.id,
            seconds=round(computed.seconds, 2),
            cpu_seconds=round(computed.cpu_seconds + transcript.cpu_seconds, 3),
            silent=transcript.silent and not computed.error,
            error=computed.error,
        )

    def _transcribe_segments(self, segments: Iterable[SegmentFrames], nbest: int) -> Transcript:
        """Decode each segment, and join their texts and word timings."""
        start = measure_cpu_time()
        is_silent = True
        hypotheses: list[Hypothesis] = []
        words = []
        for segment in segments:
            is_silent = False
            heard = self.prepare(segment.frames, nbest)
            candidates = self.decoder.candidates(heard, self.scales, max(nbest, RESCORE_NBEST))
            ranked = self.decoder.rank(candidates, self.scales)[:nbest]
            if not ranked:
                continue
            hypotheses = _concatenate(hypotheses, ranked, nbest) if hypotheses else ranked
            best_path = candidates.paths[candidates.texts.index(ranked[0].text)]
            for word, *frames in self.decoder.timings(best_path, heard):
                seconds = [round(float(segment.times[int(frame)]), 2) for frame in frames]
                words.append(WordTiming(word, *seconds))
        cpu_seconds = round(measure_cpu_time() - start, 3)
        return Transcript("", hypotheses, words=words, cpu_seconds=cpu_seconds, silent=is_silent)


def _concatenate(heads: list[Hypothesis], tails: list[Hypothesis], nbest: int) -> list[Hypothesis]:
    """Return the n-best list of two stretches of audio in a row, from the list of each."""
    # The pair of the i-th head and the j-th tail ranks no higher than i * j.
    pairs = ((head, tail) for rank, head in enumerate(heads, 1) for tail in tails[: nbest // rank])
    best_pairs = heapq.nsmallest(nbest, pairs, key=lambda pair: sum(half.cost for half in pair))
    return [
        Hypothesis(
            join_words(f"{head.text} {tail.text}".split()),
            head.confidence * tail.confidence,
            head.cost + tail.cost,
        )
        for head, tail in best_pairs
    ]
