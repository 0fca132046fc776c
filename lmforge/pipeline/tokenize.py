"""Cut the sources' sentences into a model's units."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial

import pyarrow as pa

from lmforge.core.batch import COUNT_SCALE
from lmforge.engine.base import Broadcast
from lmforge.engine.cache import CachedDataset, StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.normalize.word_list import read_words
from lmforge.pipeline.prepare import Corpus, NormalizedSource
from lmforge.pipeline.text_table import (
    SUPPORTED_TEXTS,
    TEXTS,
    TRAIN,
    replace_columns,
    sample_occurrences,
    select_role,
    select_supported,
)
from lmforge.recipe import FirstPass
from lmforge.tokenize.units import SubwordTokenizer, Tokenizer, make_tokenizer

_MAX_SUBWORD_SAMPLE = 300_000  # sentences, from all sources together


def choose_tokenizer(units: str, settings: FirstPass, corpus: Corpus) -> Tokenizer:
    """Return a recipe's tokenizer for some units, learning subwords from its text if need be."""
    locale = corpus.normalizer.locale
    return make_tokenizer(
        units,
        locale,
        words=read_words(settings.words, locale) if settings.words and units == "word" else None,
        subword_model=settings.subword_model,
        subword_size=settings.subword_size,
        sample=_sample_for_subwords(corpus),
    )


def _sample_for_subwords(corpus: Corpus) -> Iterator[tuple[str, int]]:
    """Yield sentences with their fixed-point counts, drawn equally from each source."""
    limit = _MAX_SUBWORD_SAMPLE // max(len(corpus.sources) + len(corpus.grammars), 1)
    sample: Counter[str] = Counter()
    for source in corpus.sources.values():
        # A piece can be a whole name, so pieces come only from sentences that have support.
        supported = source.stage.data.map_batches(select_supported, SUPPORTED_TEXTS)
        sample.update(sample_occurrences(supported, TRAIN, source.stats.occurrences[TRAIN], limit))
    for grammar in corpus.grammars.values():
        # The phrases of as many sentences as there are phrases, and each at least once.
        phrases = grammar.count_phrases()
        sentences = min(len(phrases), limit)
        sample.update({text: math.ceil(count * sentences) for text, count in phrases.items()})
    for sentence, times in sample.items():
        yield sentence, times * COUNT_SCALE


def tokenize_sources(
    stages: StageCache, sources: Mapping[str, NormalizedSource], tokenizer: Tokenizer
) -> dict[str, CachedDataset]:
    """Return each source's training sentences, as tokens with spaces between them.

    Only a private source's have a `support` column.
    """
    shared = stages.engine.broadcast(tokenizer)
    return {
        name: _tokenize_source(stages, name, source, shared) for name, source in sources.items()
    }


def _tokenize_source(
    stages: StageCache, name: str, source: NormalizedSource, tokenizer: Broadcast[Tokenizer]
) -> CachedDataset:
    schema = SUPPORTED_TEXTS if source.private else TEXTS
    tokenizing = partial(_tokenize, tokenizer, schema.names)
    in_python = isinstance(tokenizer.value, SubwordTokenizer)
    return stages.run(
        "tokens",
        f"Tokenising {name} into {tokenizer.value.units} units",
        make_stage_key(__name__, source.stage.key, tokenizer.value),
        schema,
        lambda: source.stage.data.map_batches(tokenizing, schema, in_python=in_python),
    )


def _tokenize(
    tokenizer: Broadcast[Tokenizer], columns: list[str], rows: pa.Table
) -> Iterator[pa.Table]:
    rows = select_role(rows, TRAIN).select(columns)
    yield replace_columns(rows, text=tokenizer.value.tokenize_batch(rows["text"].combine_chunks()))
