"""Open a build's decoder and an acoustic model, and turn one clip into a transcript."""

import heapq
import time
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lmforge.acoustic.inference import ClipPosteriors
from lmforge.asr.results import Transcript
from lmforge.audio import require_audio
from lmforge.builds.folder import BuildDir
from lmforge.builds.graphs import load_or_compile_graph, token_lexicon_for
from lmforge.core.errors import UserError, located
from lmforge.core.han import join_words
from lmforge.core.locale import Locale
from lmforge.core.vocabulary import Vocabulary
from lmforge.decode.alignment import WordTiming
from lmforge.decode.beam_search import BEAM
from lmforge.decode.columns import ColumnMap, map_columns
from lmforge.decode.decoder import RESCORE_NBEST, Decoder, Hypothesis
from lmforge.decode.scales import Scales
from lmforge.graph.lexicon_fst import LabeledLexicon
from lmforge.graph.lg import make_search_graph
from lmforge.graph.tokens.inventory import Inventory, measure_coverage
from lmforge.graph.tokens.token_table import TokenTable
from lmforge.ngram.backoff import to_probabilities
from lmforge.ngram.history_probs import estimate_stationary
from lmforge.ngram.model import NgramModel

MIN_COVERAGE = 0.5  # of the build's running text, that a recogniser's tokens must spell

if TYPE_CHECKING:
    from lmforge.acoustic.model import AcousticModel


def estimate_word_frequencies(build: BuildDir) -> dict[str, float]:
    """Return how often each word of the build's model occurs in text that the model generates.

    So each source counts by its weight in the mixture. A word that is in no source gets 0, since
    the probability that smoothing gives it says nothing of real text.
    """
    model = build.model()
    if model.order > 1:
        marginals = estimate_stationary(model)[0]
    else:
        marginals = to_probabilities(model.levels[0].logprobs)
    seen = build.word_counts()
    ids = model.vocabulary.ids
    return {
        word: float(marginals[ids[word]]) if word in seen else 0.0
        for word in model.vocabulary.ordinary_words
    }


def open_decoder(
    build: BuildDir, inventory: Inventory, rescore: bool = True, beam: float = BEAM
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
    token_lexicon = token_lexicon_for(build, inventory)
    if isinstance(inventory, TokenTable):
        covered = measure_coverage(token_lexicon.lexicon, build.word_counts()).overall
        if covered < MIN_COVERAGE:  # only then is it worth loading the model to weigh the sources
            covered = measure_coverage(
                token_lexicon.lexicon, estimate_word_frequencies(build)
            ).overall
        if covered < MIN_COVERAGE:
            raise UserError(
                f"these tokens spell only {covered:.0%} of the build's text; "
                "give the acoustic model's own list, or name its phone set with --phones"
            )
    graph = load_or_compile_graph(build, inventory)
    words = Vocabulary.of(graph.words)
    labeled_lexicon = LabeledLexicon.of(
        token_lexicon.lexicon, words, token_lexicon.tokens, token_lexicon.silence
    )
    rescorers = build.rescorers() if rescore else ()
    return Decoder(graph, rescorers, labeled_lexicon, build.processor.tokenizer.text, beam)


def open_unigram_decoder(build: BuildDir, inventory: Inventory, flat: bool = False) -> Decoder:
    """Return a baseline decoder with only the model's unigrams, made uniform if `flat`."""
    model = build.model()
    token_lexicon = token_lexicon_for(build, inventory)
    level = replace(model.levels[0], backoffs=np.zeros_like(model.levels[0].backoffs))
    if flat:
        level = replace(level, logprobs=np.full_like(level.logprobs, -np.log10(len(level))))
    graph = make_search_graph(
        NgramModel(model.vocabulary, (level,)), token_lexicon.lexicon, token_lexicon.tokens
    )
    return Decoder(graph, text=build.processor.tokenizer.text)


def open_acoustic(source: str, locale: Locale) -> tuple["AcousticModel", ColumnMap]:
    """Return an acoustic model, and the map from its output columns to a graph's tokens.

    Args:
        source: A folder from `train-acoustic`, or a Hugging Face CTC model's name or folder.
        locale: The locale of the build that will decode its output.

    Raises:
        UserError: The model cannot be loaded, or is for another locale.
    """
    require_audio()
    from lmforge.acoustic.model import load_acoustic

    model = load_acoustic(source)
    if model.phones is None:
        return model, map_columns(model.tokens)
    if model.phones.locale != locale:
        raise located(f"it is for {model.phones.locale.name}, not {locale.name}", source)
    return model, map_columns(model.phones, model.tokens)


def transcribe_clip(
    sound: ClipPosteriors, column_map: ColumnMap, decoder: Decoder, scales: Scales, nbest: int
) -> Transcript:
    """Decode a clip part by part, and join the parts' texts and word timings."""
    start = time.thread_time()
    lists = []
    words = []
    for part in sound.segments:
        emissions = part.emissions(column_map)
        found = decoder.candidates(emissions, scales, max(nbest, RESCORE_NBEST))
        ranked = decoder.rank(found, scales)[:nbest]
        if not ranked:
            continue
        lists.append(ranked)
        best_path = found.paths[found.texts.index(ranked[0].text)]
        for word, *ends in decoder.timings(best_path, emissions):
            seconds = [round(float(part.times[int(frame)]), 2) for frame in ends]
            words.append(WordTiming(word, *seconds))
    return Transcript(
        sound.clip.id,
        _join_segments(lists, nbest),
        words=words,
        seconds=round(sound.seconds, 2),
        cpu_seconds=round(sound.cpu_seconds + time.thread_time() - start, 3),
        silent=not (sound.segments or sound.error),
        error=sound.error,
    )


def _join_segments(lists: list[list[Hypothesis]], nbest: int) -> list[Hypothesis]:
    """Return a whole clip's n-best list, from those of its parts."""
    whole = lists[0] if lists else []
    for ranked in lists[1:]:
        pairs = ((a, b) for place, a in enumerate(whole, 1) for b in ranked[: nbest // place])
        whole = [
            Hypothesis(
                join_words(f"{a.text} {b.text}".split()),
                a.confidence * b.confidence,
                a.cost + b.cost,
            )
            for a, b in heapq.nsmallest(nbest, pairs, key=lambda pair: pair[0].cost + pair[1].cost)
        ]
    return whole
