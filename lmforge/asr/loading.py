"""Load the parts of a recogniser: a build's decoder, and an acoustic model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from lmforge.audio import require_audio
from lmforge.builds.folder import BuildDir
from lmforge.builds.frequencies import estimate_word_frequencies
from lmforge.builds.graphs import load_or_compile_graph, token_lexicon_for
from lmforge.core.errors import InputError, option
from lmforge.core.locale import DEFAULT_ACOUSTIC, YUE_HK, Locale
from lmforge.core.vocabulary import Vocabulary
from lmforge.decode.beam_search import BEAM
from lmforge.decode.columns import ColumnMap, map_columns
from lmforge.decode.ctc import CtcDecoder
from lmforge.decode.rescoring import Rescorer
from lmforge.graph.lexicon_fst import LabeledLexicon
from lmforge.graph.tokens.inventory import Inventory, get_graph_name, measure_coverage
from lmforge.graph.tokens.token_table import TokenTable
from lmforge.kaldi.model import GmmModel, is_gmm, load_gmm
from lmforge.ngram.model import NgramModel

MIN_COVERAGE = 0.5  # of the build's running text, that a recogniser's tokens must spell

if TYPE_CHECKING:
    from lmforge.acoustic.model import AcousticModel

SpeechModel: TypeAlias = "AcousticModel | GmmModel"


def open_decoder(
    build: BuildDir, inventory: Inventory, rescorers: Sequence[Rescorer], beam: float = BEAM
) -> CtcDecoder:
    """Load a build's decoder for one acoustic model, compiling its graph if need be.

    Args:
        build: The build.
        inventory: The acoustic model's phone set or token table.
        rescorers: The sources of the second pass's costs.
        beam: The width of the search, in nats.

    Returns:
        The decoder.

    Raises:
        UserError: The tokens cover less than MIN_COVERAGE of the build's running text.
    """
    token_lexicon = token_lexicon_for(build, inventory)
    if isinstance(inventory, TokenTable):
        covered = measure_coverage(token_lexicon.lexicon, build.word_counts()).overall
        if covered < MIN_COVERAGE:  # only then is it worth loading the model to weigh the sources
            covered = measure_coverage(
                token_lexicon.lexicon, estimate_word_frequencies(build)
            ).overall
        if covered < MIN_COVERAGE:
            raise InputError(
                f"these tokens spell only {covered:.0%} of the build's text; "
                "give the acoustic model's own list, or name its phone set with " + option("phones")
            )
    graph = load_or_compile_graph(build, inventory)
    words = Vocabulary.of(graph.words)
    labeled_lexicon = LabeledLexicon.of(
        token_lexicon.lexicon, words, token_lexicon.tokens, token_lexicon.silence
    )
    return CtcDecoder(graph, rescorers, labeled_lexicon, build.processor.tokenizer.text, beam)


def make_unigram_decoder(decoder: CtcDecoder, model: NgramModel, flat: bool = False) -> CtcDecoder:
    """Return a baseline decoder with only the model's unigrams, made uniform if `flat`."""
    level = replace(model.levels[0], backoffs=np.zeros_like(model.levels[0].backoffs))
    if flat:
        level = replace(level, logprobs=np.full_like(level.logprobs, -np.log10(len(level))))
    return decoder.with_model(NgramModel(model.vocabulary, (level,)))


def open_acoustic(source: Path | str = DEFAULT_ACOUSTIC, locale: Locale = YUE_HK) -> SpeechModel:
    """Load an acoustic model.

    Args:
        source: The shipped model's name, a folder from `train-acoustic` or `train-gmm`, or a
            Hugging Face CTC model's name or folder.
        locale: The build's, so that the shipped model's encoder is not fetched in vain.

    Raises:
        UserError: PyTorch or Kaldi is not installed, or the model cannot be loaded.
    """
    if source == DEFAULT_ACOUSTIC and locale != YUE_HK:
        problem = f"the shipped acoustic model is for {YUE_HK.name}, not {locale.name}"
        raise InputError(f"{problem}; name another with " + option("acoustic"))
    if is_gmm(source):
        require_audio(neural=False)
        return load_gmm(source)
    require_audio()
    from lmforge.acoustic.model import load_acoustic

    return load_acoustic(str(source))


def map_acoustic_columns(model: SpeechModel, locale: Locale) -> ColumnMap:
    """Return the map from an acoustic model's output columns to the tokens of a build's graph.

    Raises:
        UserError: The model is for another locale than the build's.
    """
    if model.phones and model.phones.locale != locale:
        raise InputError(f"it is for {model.phones.locale.name}, not {locale.name}", model.source)
    if isinstance(model, GmmModel):
        return map_columns(model.phones)
    return map_columns(model.phones, model.tokens) if model.phones else map_columns(model.tokens)


def get_scales_key(model: "SpeechModel | None", column_map: ColumnMap) -> str:
    """Return the name of an acoustic model's graph in a build, which is its scales' key too."""
    return model.name if isinstance(model, GmmModel) else get_graph_name(column_map.inventory)
