"""A build in memory, with all that the routes need of it, and its results in written form."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from lmforge.asr.recognizer import Recognizer
from lmforge.asr.results import Transcript
from lmforge.audio.segment import SAMPLE_RATE
from lmforge.builds.folder import MANIFEST, BuildDir
from lmforge.builds.prompts import read_prompts
from lmforge.core.arrays import Float32s
from lmforge.core.errors import UserError
from lmforge.core.han import join_words
from lmforge.core.locale import Locale
from lmforge.correction.corrector import Correction, Corrector
from lmforge.correction.model import CorrectionModel, list_recognizers, load_tuned_model
from lmforge.decode.alignment import WordTiming
from lmforge.denormalize.denormalizer import Denormalizer
from lmforge.server.limits import MAX_ALTERNATIVES

if TYPE_CHECKING:
    from lmforge.asr.loading import SpeechModel


class Alternative(NamedTuple):
    """One hypothesis, in written form and in spoken form."""

    text: str
    spoken: str
    confidence: float


@dataclass(frozen=True)
class Recognition:
    """What was recognised: the alternatives, best first, and the best one's words.

    There are no alternatives if nothing was said.
    """

    alternatives: list[Alternative] = field(default_factory=list)
    words: list[WordTiming] = field(default_factory=list)

    @property
    def best(self) -> Alternative:
        """The first alternative, or an empty one."""
        return self.alternatives[0] if self.alternatives else Alternative("", "", 1.0)

    def list_alternatives(self) -> list[dict[str, object]]:
        """Return the alternatives as clients get them."""
        return [{"text": each.text, "confidence": each.confidence} for each in self.alternatives]


def join_recognitions(parts: Sequence[Recognition]) -> Recognition:
    """Return the result for stretches of audio in a row. Only a lone one keeps its alternatives."""
    parts = [part for part in parts if part.alternatives]
    if len(parts) < 2:
        return parts[0] if parts else Recognition()
    best = Alternative(
        " ".join(part.best.text for part in parts),
        join_words([part.best.spoken for part in parts]),
        prod(part.best.confidence for part in parts),
    )
    return Recognition([best], [word for part in parts for word in part.words])


@dataclass(frozen=True)
class ServedBuild:
    """A loaded build. Threads may share it, and it never reads its folder again.

    Attributes:
        locale: The build's language and script.
        built: When it was made.
        prompts: The count of each query that may be shown, by its spoken form.
        denormalizer: Turns spoken form into written form.
    """

    locale: Locale
    built: datetime
    prompts: dict[str, float]
    denormalizer: Denormalizer
    _corrector: Corrector
    _tuned: dict[str, CorrectionModel]
    _for_syllables: Recognizer
    _for_speech: Recognizer | None

    @classmethod
    def load(cls, folder: Path, acoustic: "SpeechModel | None") -> Self:
        """Read a build, and use each part once so that no request waits for tables or kernels.

        Raises:
            UserError: The build is missing or damaged, or does not fit the acoustic model.
        """
        build = BuildDir(folder)
        loaded = cls(
            build.locale,
            datetime.fromtimestamp(build.file(MANIFEST).stat().st_mtime, UTC),
            read_prompts(build),
            build.denormalizer,
            Corrector.load(build),
            {name: load_tuned_model(build, name) for name in list_recognizers(build)},
            Recognizer.load(build),
            Recognizer.load(build, acoustic=acoustic) if acoustic else None,
        )
        loaded.correct(["香港 hong kong 二"]).denormalize(loaded.denormalizer)
        loaded.decode_syllables("ma")
        if acoustic:
            loaded.transcribe(np.sin(np.arange(SAMPLE_RATE, dtype=np.float32)))
        return loaded

    @property
    def has_speech(self) -> bool:
        """Whether there is an acoustic model."""
        return self._for_speech is not None

    def correct(self, hypotheses: Sequence[str], recognizer: str | None = None) -> Correction:
        """Correct another recogniser's n-best list.

        Raises:
            UserError: The build is not tuned for that recogniser.
        """
        if recognizer is None:
            return self._corrector.correct(hypotheses)
        model = self._tuned.get(recognizer.strip().lower())
        if model is None:
            known = ", ".join(self._tuned) or "none"
            raise UserError(f"the build is not tuned for that recogniser (it has {known})")
        return self._corrector.with_model(model).correct(hypotheses)

    def decode_syllables(self, line: str) -> Recognition:
        """Decode typed Jyutping or Pinyin.

        Raises:
            InputError: The line has something that is neither a syllable nor an English word.
        """
        hypotheses = self._for_syllables.decode_syllables(line, MAX_ALTERNATIVES)
        return self._write(Transcript("", hypotheses))

    def transcribe(self, samples: Float32s, start: float = 0.0) -> Recognition:
        """Recognise 16 kHz audio that begins `start` seconds into its file or stream."""
        assert self._for_speech, "the routes for speech check has_speech"
        transcript = self._for_speech.transcribe(samples, SAMPLE_RATE, MAX_ALTERNATIVES)
        return self._write(transcript, start)

    def _write(self, spoken: Transcript, start: float = 0.0) -> Recognition:
        """Return a transcript in written form, with `start` added to its times."""
        if not spoken.text:
            return Recognition()
        written = spoken.denormalize(self.denormalizer)
        # Reversed, so that the best of the hypotheses that are written alike is kept.
        sources = {self.denormalizer.written(text): text for text, *_ in spoken.hypotheses[::-1]}
        alternatives = [
            Alternative(text, sources[text], round(confidence, 4))
            for text, confidence, _ in written.hypotheses
            if text
        ]
        words = [
            WordTiming(word, round(start + begin, 2), round(start + end, 2))
            for word, begin, end in written.words
        ]
        return Recognition(alternatives, words)
