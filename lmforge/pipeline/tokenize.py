"""Spoken form to tokens, and one vocabulary for all the sources of a build."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from lmforge.core.arrays import Bools
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.han import is_han
from lmforge.core.locale import Locale
from lmforge.engine.base import Broadcast, Dataset
from lmforge.engine.cache import CachedDataset, StageCache, make_stage_key
from lmforge.engine.ops import make_table, top_k, union
from lmforge.lexicon.english import load_cmudict
from lmforge.lexicon.lexicon import list_readable_characters
from lmforge.ngram.support import SUPPORTED, group_support
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.vocabulary import compute_word_counts
from lmforge.normalize.word_list import read_words
from lmforge.pipeline.prepare import NormalizedSource
from lmforge.pipeline.text_table import (
    SUPPORTED_TEXTS,
    SUPPORTED_WORDS,
    TEXTS,
    TRAIN,
    WORDS,
    merge_by_key,
    replace_columns,
    sample_occurrences,
    select_role,
    select_supported,
    to_batch,
)
from lmforge.recipe import FirstPass
from lmforge.tokenize.pieces import learn_pieces, read_pieces
from lmforge.tokenize.units import (
    CharTokenizer,
    PretrainedSentencePieceTokenizer,
    SubwordTokenizer,
    Tokenizer,
    WordTokenizer,
    make_word_tokenizer,
)
from lmforge.tokenize.word_list import load_shipped_words

_PIECE_SAMPLE = 300_000  # sentences, from all sources together
_WHOLE = 10**12  # a word's share of a source, in fixed point
_MAX_CHARACTERS = 1 << 20  # more than Unicode has


@dataclass(frozen=True)
class TokenizedSources:
    """The sources in one kind of unit.

    Attributes:
        texts: Each source's sentences of tokens. Only a private source's have a `support` column.
        shares: The chosen words, each with its share of a source, summed over the sources.
        withheld_words: For each private source, how many of its words may not be chosen.
    """

    texts: list[CachedDataset]
    shares: dict[str, float]
    withheld_words: dict[str, int]


def make_tokenizer(
    units: str, model: FirstPass, locale: Locale, sources: Mapping[str, NormalizedSource]
) -> Tokenizer:
    """Return the tokenizer for "char", "word" or "subword" units, learning subwords if need be."""
    if units == "char":
        return CharTokenizer()
    if units == "word":
        return make_word_tokenizer(locale, read_words(model.words, locale) if model.words else None)
    if model.subword_model:
        return PretrainedSentencePieceTokenizer(read_pieces(model.subword_model))
    limit = _PIECE_SAMPLE // max(len(sources), 1)
    drawn: Counter[str] = Counter()
    for source in sources.values():
        # A piece can be a whole name, so pieces come only from sentences that have support.
        supported = source.stage.data.map_batches(select_supported, SUPPORTED_TEXTS)
        drawn.update(sample_occurrences(supported, TRAIN, source.stats.occurrences[TRAIN], limit))
    records = ((line, times * COUNT_SCALE) for line, times in drawn.items())
    return SubwordTokenizer(learn_pieces(records, model.subword_size))


def tokenize_sources(
    stages: StageCache,
    sources: Mapping[str, NormalizedSource],
    tokenizer: Tokenizer,
    locale: Locale,
    max_words: int,
) -> TokenizedSources:
    """Tokenise the sources, and choose their characters and their commonest words.

    Chinese words and English words each have a quota of `max_words`. A private source offers only
    its words that have support or are in a dictionary.
    """
    if not sources:
        return TokenizedSources([], {}, {})
    shared = stages.engine.broadcast(tokenizer)
    texts = {
        name: _tokenize_source(stages, name, source, shared) for name, source in sources.items()
    }
    words = {name: _count_source_words(stages, texts[name], sources[name]) for name in sources}

    def choose() -> tuple[dict[str, int], dict[str, int]]:
        # Sources have the same say, so a small log's words beat a large corpus's rarities.
        offered = [
            words[name].data.map_batches(
                partial(_as_shares, shared, locale, source.stats.weighted_chars), WORDS
            )
            for name, source in sources.items()
        ]
        shares = union(offered).sum_by_key("text")
        # English has its own quota, so models in different units know the same English words.
        quotas = {"character": _MAX_CHARACTERS, "chinese": max_words, "english": max_words}
        chosen: dict[str, int] = {}
        for kind, quota in quotas.items():
            chosen |= top_k(shares.map_batches(partial(_of_kind, kind), WORDS), quota)
        counting = partial(_count_withheld, shared, locale)
        withheld = {
            name: sum(words[name].data.map_batches(counting, WORDS).collect()["count"].to_pylist())
            for name, source in sources.items()
            if source.private
        }
        return dict(sorted(chosen.items())), withheld

    key = make_stage_key(["lexicon"], {name: stage.key for name, stage in words.items()}, max_words)
    chosen, withheld = stages.cached_value(
        "vocabulary", key, choose, f"Choosing {tokenizer.units} units"
    )
    whole = sum(chosen.values()) / len(texts)
    shares = {word: share / whole for word, share in chosen.items()}
    return TokenizedSources(list(texts.values()), shares, withheld)


def _tokenize_source(
    stages: StageCache, name: str, source: NormalizedSource, tokenizer: Broadcast[Tokenizer]
) -> CachedDataset:
    schema = SUPPORTED_TEXTS if source.private else TEXTS
    return stages.run(
        "tokens",
        f"Tokenising {name} into {tokenizer.value.units} units",
        make_stage_key(["tokenize"], source.stage.key, tokenizer.value),
        schema,
        lambda: source.stage.data.map_batches(partial(_tokenize, tokenizer, schema.names), schema),
    )


def _tokenize(
    tokenizer: Broadcast[Tokenizer], columns: list[str], rows: pa.Table
) -> Iterator[pa.Table]:
    rows = select_role(rows, TRAIN).select(columns)
    tokenize = tokenizer.value.tokenize
    yield replace_columns(
        rows, text=[" ".join(tokenize(text)) for text in rows["text"].to_pylist()]
    )


def _count_source_words(
    stages: StageCache, text: CachedDataset, source: NormalizedSource
) -> CachedDataset:
    def count() -> Dataset:
        words = text.data.map_batches(_count_words, SUPPORTED_WORDS)
        return merge_by_key(words, source.groups, "text")

    return stages.run("words", "", make_stage_key(["ngram"], text.key), SUPPORTED_WORDS, count)


def _count_words(rows: pa.Table) -> Iterator[pa.Table]:
    sentences = encode([to_batch(rows)])
    vocabulary = sentences.vocabulary
    support = np.full(len(vocabulary), SUPPORTED)
    if "support" in rows.column_names:
        of_tokens = np.repeat(np.asarray(rows["support"]), np.diff(sentences.starts))
        support = group_support(len(vocabulary), sentences.ids, of_tokens)
    counts = compute_word_counts(sentences).items()
    yield make_table(
        SUPPORTED_WORDS, ((word, n, support[vocabulary.ids[word]]) for word, n in counts)
    )


def _may_be_chosen(tokenizer: Tokenizer, locale: Locale, words: pa.Table) -> Bools:
    """Return which words have support, or are public because a dictionary has them."""
    allowed: Bools = np.asarray(words["support"]) == SUPPORTED
    rare = np.flatnonzero(~allowed)
    allowed[rare] = [
        _is_in_dictionary(word, tokenizer, locale) for word in words["text"].take(rare).to_pylist()
    ]
    return allowed


def _is_in_dictionary(token: str, tokenizer: Tokenizer, locale: Locale) -> bool:
    if not is_han(token):
        return isinstance(tokenizer, PretrainedSentencePieceTokenizer) or token in load_cmudict()
    if len(token) == 1:
        return token in list_readable_characters(locale)
    if isinstance(tokenizer, WordTokenizer):
        listed = tokenizer.words
        return token in (load_shipped_words(listed) if isinstance(listed, str) else listed)
    return True  # a subword, from a recogniser's model or from sentences with support


def _as_shares(
    tokenizer: Broadcast[Tokenizer], locale: Locale, weighted_chars: int, words: pa.Table
) -> Iterator[pa.Table]:
    words = words.filter(_may_be_chosen(tokenizer.value, locale, words)).select(WORDS.names)
    shares = np.asarray(words["count"]) * (_WHOLE / COUNT_SCALE / weighted_chars)
    yield replace_columns(words, count=np.ceil(shares).astype(np.int64))


def _count_withheld(
    tokenizer: Broadcast[Tokenizer], locale: Locale, words: pa.Table
) -> Iterator[pa.Table]:
    yield make_table(
        WORDS, [("", np.count_nonzero(~_may_be_chosen(tokenizer.value, locale, words)))]
    )


def _of_kind(kind: str, rows: pa.Table) -> Iterator[pa.Table]:
    yield rows.filter(
        np.array([_kind(word) == kind for word in rows["text"].to_pylist()], np.bool_)
    )


def _kind(word: str) -> str:
    if not is_han(word):
        return "english"
    return "chinese" if len(word) > 1 else "character"
