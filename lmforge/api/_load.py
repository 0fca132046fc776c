"""Load a build once, to score, decode and transcribe strings and arrays."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from threading import Lock

from numpy.typing import ArrayLike

from lmforge.api._decode import BEST_ONLY, RECIPE_PHONES, Columns, Search, open_column_map
from lmforge.asr.recognizer import Recognizer
from lmforge.asr.results import Result, Transcript
from lmforge.audio.segment import SAMPLE_RATE
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import read_scales
from lmforge.builds.text_processor import TextProcessor
from lmforge.core.drops import Dropped
from lmforge.core.errors import UserError, option
from lmforge.core.locale import DEFAULT_ACOUSTIC
from lmforge.decode.rescoring import Rescorer
from lmforge.denormalize.denormalizer import Denormalizer
from lmforge.graph.tokens.inventory import get_graph_name
from lmforge.metrics.perplexity import PerplexityStats, measure_perplexity
from lmforge.ngram.model import NgramModel


@dataclass(frozen=True)
class LoadedBuild:
    """A build in memory, from `load`. Threads may share it, and it outlives its folder."""

    path: Path
    search: Search
    _processor: TextProcessor = field(repr=False)
    _denormalizer: Denormalizer = field(repr=False)
    _model: NgramModel = field(repr=False)
    _for_syllables: Recognizer = field(repr=False)
    _for_acoustic: Recognizer = field(repr=False)
    _load_for_speech: Callable[[], Recognizer] = field(repr=False)
    _lock: Lock = field(default_factory=Lock, repr=False)

    def normalize(self, text: str) -> str | None:
        """Return the spoken form of raw text, or None if the build would drop it."""
        spoken = self._processor.spoken(text)
        return None if isinstance(spoken, Dropped) else spoken

    def denormalize(self, spoken: str) -> str:
        """Return the written form of a result's text, as the build's log has it."""
        return self._denormalizer.written(spoken)

    def score(self, text: str) -> float | None:
        """Return the log10 probability of a raw query under lm.arpa, or None if it is dropped.

        As in KenLM, it includes the end of the sentence, and an unknown token scores as <unk>.
        """
        stats = self._measure([text])
        return stats.logprob + stats.oov_logprob if stats else None

    def perplexity(self, texts: str | Iterable[str]) -> float | None:
        """Return the perplexity per token of one raw query, or of several together, under lm.arpa.

        As in `ppl`, dropped queries and unknown tokens are left out. It is None if all are dropped.
        """
        stats = self._measure([texts] if isinstance(texts, str) else texts)
        return stats.perplexity if stats else None

    def decode_syllables(self, line: str) -> Result:
        """Decode Jyutping or Pinyin, which may lack tones and hold English words.

        Raises:
            InputError: The line has something that is neither a syllable nor an English word.
        """
        return Result("", self._for_syllables.decode_syllables(line, self.search.nbest))

    def decode_posteriors(self, posteriors: ArrayLike) -> Result:
        """Decode CTC probabilities, log-probabilities or logits, of shape (frames, tokens).

        Raises:
            InputError: The array does not fit the columns that the build was loaded for, or a
                frame is not a distribution.
        """
        return Result("", self._for_acoustic.decode_posteriors(posteriors, self.search.nbest))

    def transcribe(self, samples: ArrayLike, sample_rate: int = SAMPLE_RATE) -> Transcript:
        """Return the text of some audio, with the time of each word.

        If `load` was given no acoustic model, the first call loads the shipped one, and reads the
        folder again for that.

        Args:
            samples: Floats of full scale 1, or 16-bit or 32-bit PCM, in one or more channels.
            sample_rate: In Hz.

        Raises:
            UserError: The shipped model is needed, and cannot be loaded for this build.
            InputError: The array is not audio, or lasts over two hours.
        """
        with self._lock:
            recognizer = self._load_for_speech()
        return recognizer.transcribe(samples, sample_rate, self.search.nbest)

    def _measure(self, texts: Iterable[str]) -> PerplexityStats | None:
        spoken = list(filter(None, map(self.normalize, texts)))
        if not spoken:
            return None
        return measure_perplexity(self._model, self._processor.units.sentences(spoken))


def load(
    folder: Path | str,
    *,
    acoustic: Path | str | None = None,
    columns: Columns = RECIPE_PHONES,
    num_columns: int | None = None,
    search: Search = BEST_ONLY,
    rescorers: Sequence[Rescorer] = (),
) -> LoadedBuild:
    """Read a whole build into memory, for a notebook or a service.

    Args:
        folder: The build.
        acoustic: For speech, a folder from `train_acoustic` or `train_gmm`, or a Hugging Face CTC
            model's name or folder. "lmforge:yue-HK" is the shipped model, which `transcribe` uses
            by default.
        columns: For the posteriors of a model that you run yourself, what their columns stand for.
        num_columns: How many they have, if the token file lists another number: NeMo's leaves out
            the blank, and a Hugging Face model may have no columns for its added tokens.
        search: The beam, the length of the n-best lists, and whether the build's models rescore.
        rescorers: Further costs for the second pass, such as a bonus for hotwords.

    Raises:
        UserError: The build, the acoustic model or the token file cannot be read, or they do not
            fit each other.
    """
    if acoustic is not None and columns != RECIPE_PHONES:
        raise UserError(option("acoustic") + " knows its own tokens; drop " + option("columns"))
    build = BuildDir(folder)
    load_recognizer = partial(
        Recognizer.load, rescore=search.rescore, beam=search.beam, rescorers=rescorers
    )
    for_syllables = load_recognizer(build)
    if acoustic is not None:
        for_acoustic = load_recognizer(build, acoustic=acoustic)
    else:
        column_map = open_column_map(
            build, columns, lambda table: table.with_columns(num_columns) if num_columns else table
        )
        if column_map.inventory == for_syllables.column_map.inventory:  # so one graph serves both
            key = get_graph_name(column_map.inventory)
            scales = read_scales(build, key)
            for_acoustic = replace(
                for_syllables, column_map=column_map, scales=scales, scales_key=key
            )
        else:
            for_acoustic = load_recognizer(build, column_map=column_map)

    @cache
    def for_speech() -> Recognizer:
        if for_acoustic.acoustic:
            return for_acoustic
        return load_recognizer(BuildDir(build.path), acoustic=DEFAULT_ACOUSTIC)

    return LoadedBuild(
        build.path,
        search,
        build.processor,
        build.denormalizer,
        build.model(),
        for_syllables,
        for_acoustic,
        for_speech,
    )
