"""Spoken form to tokens, and one vocabulary for all the sources of a build."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from lmforge.core.batch import ONE
from lmforge.core.han import is_han
from lmforge.core.locale import Locale
from lmforge.pipeline.counting import count_words
from lmforge.pipeline.engine import Data, Shared, commonest, union
from lmforge.pipeline.preparing import Spoken
from lmforge.pipeline.recipe import FirstPass
from lmforge.pipeline.stages import Stage, Stages, stage_key
from lmforge.pipeline.tables import read_pieces, read_words
from lmforge.pipeline.texts import TEXTS, TRAIN, WORDS, sample, with_columns, with_role
from lmforge.tokenize.pieces import learn_pieces
from lmforge.tokenize.units import (
    CharTokenizer,
    RecogniserTokenizer,
    SubwordTokenizer,
    Tokenizer,
    word_tokenizer,
)

_PIECE_SAMPLE = 300_000  # sentences, from all sources together
_WHOLE = 10**12  # a word's share of a source, in fixed point


@dataclass(frozen=True)
class Tokenised:
    """Each source's tokens, and the words chosen from them with their summed shares."""

    texts: list[Stage]
    shares: dict[str, float]


def make_tokenizer(
    units: str, model: FirstPass, locale: Locale, sources: Mapping[str, Spoken]
) -> Tokenizer:
    if units == "char":
        return CharTokenizer()
    if units == "word":
        return word_tokenizer(locale, read_words(model.words, locale) if model.words else None)
    if model.subword_model:
        return RecogniserTokenizer(read_pieces(model.subword_model))
    limit = _PIECE_SAMPLE // max(len(sources), 1)
    drawn = Counter(
        line
        for source in sources.values()
        for line in sample(source.stage.data, TRAIN, source.tally.occurrences[TRAIN], limit)
    )
    records = ((line, times * ONE) for line, times in drawn.items())
    return SubwordTokenizer(learn_pieces(records, model.subword_size))


def tokenise(
    stages: Stages, sources: Mapping[str, Spoken], tokenizer: Tokenizer, most_words: int
) -> Tokenised:
    """Every character seen is chosen, with the commonest Chinese and English words of each kind."""
    shared = stages.engine.broadcast(tokenizer)

    def tokens(name: str, source: Spoken) -> Stage:
        return stages.run(
            "tokens",
            f"Tokenising {name} into {tokenizer.units} units",
            stage_key(["tokenize"], source.stage.key, tokenizer),
            TEXTS,
            lambda: source.stage.data.map_batches(partial(_tokenise, shared), TEXTS),
        )

    texts = [tokens(name, source) for name, source in sources.items()]
    if not texts:
        return Tokenised([], {})

    def shares() -> Data:
        """Sources have the same say, so a small log's words beat a large corpus's rarities."""
        counted = (text.data.map_batches(count_words, WORDS).sum_by_key("text") for text in texts)
        return union(
            [
                words.map_batches(partial(_as_shares, source.tally.volume), WORDS)
                for words, source in zip(counted, sources.values(), strict=True)
            ]
        ).sum_by_key("text")

    key = stage_key(["ngram"], [text.key for text in texts])
    words = stages.run("words", f"Counting {tokenizer.units} units", key, WORDS, shares).data

    def chosen() -> dict[str, int]:
        # English has its own quota, so models in different units know the same English words.
        quotas = {"character": 1 << 20, "chinese": most_words, "english": most_words}
        kinds = {kind: words.map_batches(partial(_of_kind, kind), WORDS) for kind in quotas}
        found = (commonest(kinds[kind], quota) for kind, quota in quotas.items())
        return dict(sorted(item for each in found for item in each.items()))

    found = stages.small("vocabulary", stage_key([], key, most_words), chosen)
    whole = sum(found.values()) / len(texts)
    return Tokenised(texts, {word: share / whole for word, share in found.items()})


def _tokenise(tokenizer: Shared[Tokenizer], rows: pa.Table) -> Iterator[pa.Table]:
    rows, cut = with_role(rows, TRAIN), tokenizer.value.tokenize
    yield with_columns(rows, text=[" ".join(cut(text)) for text in rows["text"].to_pylist()])


def _as_shares(volume: int, rows: pa.Table) -> Iterator[pa.Table]:
    shares = np.asarray(rows["count"]) * (_WHOLE / ONE / volume)
    yield with_columns(rows, count=np.ceil(shares).astype(np.int64))


def _of_kind(kind: str, rows: pa.Table) -> Iterator[pa.Table]:
    kinds = (
        "english" if not is_han(word) else "chinese" if len(word) > 1 else "character"
        for word in rows["text"].to_pylist()
    )
    yield rows.filter(np.fromiter((found == kind for found in kinds), np.bool_))
