"""Choose the one vocabulary that all the sources of a build share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from lmforge.core.arrays import Bools
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.cmudict import load_cmudict
from lmforge.core.han import is_han
from lmforge.core.locale import Locale
from lmforge.core.vocabulary import Vocabulary
from lmforge.engine.base import Broadcast, Dataset
from lmforge.engine.cache import CachedDataset, StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import make_table, top_k, union
from lmforge.lexicon.lexicon import list_readable_characters
from lmforge.ngram.mixing.compatibility import check_alike, get_unigram_weights
from lmforge.ngram.model import NgramModel
from lmforge.ngram.support import SUPPORTED, group_support
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.vocabulary import compute_word_counts, read_vocabulary
from lmforge.pipeline.prepare import Corpus
from lmforge.pipeline.text_table import (
    SUPPORTED_WORDS,
    WORDS,
    merge_by_key,
    replace_columns,
    to_batch,
)
from lmforge.tokenize.units import PretrainedSentencePieceTokenizer, Tokenizer, WordTokenizer
from lmforge.tokenize.word_list import load_shipped_words

_FREQUENCY_SCALE = 10**12  # relative frequencies are summed in fixed point, to be exact
_MAX_CHARACTERS = 1 << 20  # more than Unicode has


@dataclass(frozen=True)
class WordChoice:
    """The words chosen from the sources that are text.

    Attributes:
        frequencies: Each chosen word's relative frequency in each source, summed over the sources.
        withheld: For each private source, how many of its words may not be chosen.
    """

    frequencies: dict[str, float]
    withheld: dict[str, int]


def choose_words(
    stages: StageCache,
    corpus: Corpus,
    tokenized: Mapping[str, CachedDataset],
    tokenizer: Tokenizer,
    max_words: int,
) -> WordChoice:
    """Choose all of the sources' characters, and their commonest words.

    A private source offers only its words that have support or are in a dictionary.

    Args:
        stages: The engine and its cache.
        corpus: The sources in spoken form.
        tokenized: Each source's sentences of tokens.
        tokenizer: The one that made them.
        max_words: The most Chinese words of several characters, and the most English words.
    """
    sources = corpus.sources
    if not sources:
        return WordChoice({}, {})
    locale = corpus.normalizer.locale
    shared = stages.engine.broadcast(tokenizer)
    words = {
        name: _count_source_words(stages, tokenized[name], source.groups)
        for name, source in sources.items()
    }

    def choose() -> tuple[dict[str, int], dict[str, int]]:
        # Sources have the same say, so a small log's words beat a large corpus's rarities.
        offered = [
            words[name].data.map_batches(
                partial(_compute_frequencies, shared, locale, source.stats.weighted_chars), WORDS
            )
            for name, source in sources.items()
        ]
        summed = union(offered).sum_by_key("text")
        # English has its own quota, so models in different units know the same English words.
        quotas = {"character": _MAX_CHARACTERS, "chinese": max_words, "english": max_words}
        chosen: dict[str, int] = {}
        for kind, quota in quotas.items():
            chosen |= top_k(summed.map_batches(partial(_select_kind, kind), WORDS), quota)
        counting = partial(_count_withheld, shared, locale)
        withheld = {
            name: sum(words[name].data.map_batches(counting, WORDS).collect()["count"].to_pylist())
            for name, source in sources.items()
            if source.private
        }
        return dict(sorted(chosen.items())), withheld

    key = make_stage_key(__name__, {name: stage.key for name, stage in words.items()}, max_words)
    description = f"Choosing {tokenizer.units} units"
    chosen, withheld = stages.cached_value("vocabulary", key, choose, description)
    per_source = sum(chosen.values()) / len(sources)
    return WordChoice({word: total / per_source for word, total in chosen.items()}, withheld)


def sum_frequencies(models: Mapping[str, NgramModel], choice: WordChoice) -> dict[str, float]:
    """Return each word's relative frequency, summed over the ARPA sources and those of text.

    Raises:
        UserError: If the sources differ in script, case or units.
    """
    by_source = {name: get_unigram_weights(model) for name, model in models.items()}
    if choice.frequencies:
        by_source["the recipe's text"] = choice.frequencies
    check_alike(by_source)
    summed: Counter[str] = Counter()
    for frequencies in by_source.values():
        summed.update(frequencies)
    return dict(summed)


def complete_vocabulary(
    chosen: Iterable[str], word_file: str | None, corpus: Corpus, tokenizer: Tokenizer
) -> Vocabulary:
    """Return the words, those of names and templates, their pieces, and every readable character.

    Args:
        chosen: The words chosen from the sources.
        word_file: The user's own list of words, which replaces `chosen`.
        corpus: Gives the listed names, the templates and the locale.
        tokenizer: Cuts the names into tokens, and words into pieces.
    """
    words = read_vocabulary(word_file).words if word_file else chosen
    phrases = [name.spoken for name in corpus.names]
    phrases += (text for grammar in corpus.grammars.values() for text in grammar.count_phrases())
    of_phrases = (token for phrase in phrases for token in tokenizer.tokenize(phrase))
    whole = Vocabulary.of([*words, *of_phrases]).ordinary_words
    pieces = (piece for word in whole for piece in tokenizer.decompose_oov(word))
    return Vocabulary.of([*whole, *pieces, *list_readable_characters(corpus.normalizer.locale)])


def _count_source_words(stages: StageCache, text: CachedDataset, groups: int) -> CachedDataset:
    """Return the stage of a source's words, with their counts and support."""

    def count() -> Dataset:
        words = text.data.map_batches(_count_words, SUPPORTED_WORDS)
        return merge_by_key(words, groups, "text")

    return stages.run("words", "", make_stage_key(__name__, text.key), SUPPORTED_WORDS, count)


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


def _compute_frequencies(
    tokenizer: Broadcast[Tokenizer], locale: Locale, weighted_chars: int, words: pa.Table
) -> Iterator[pa.Table]:
    """Yield the words that may be chosen, each with its count per character of the source."""
    words = words.filter(_may_be_chosen(tokenizer.value, locale, words)).select(WORDS.names)
    frequencies = np.asarray(words["count"]) * (_FREQUENCY_SCALE / COUNT_SCALE / weighted_chars)
    yield replace_columns(words, count=np.ceil(frequencies).astype(np.int64))


def _count_withheld(
    tokenizer: Broadcast[Tokenizer], locale: Locale, words: pa.Table
) -> Iterator[pa.Table]:
    withheld = np.count_nonzero(~_may_be_chosen(tokenizer.value, locale, words))
    yield make_table(WORDS, [("", withheld)])


def _select_kind(kind: str, rows: pa.Table) -> Iterator[pa.Table]:
    is_of_kind = [_classify_word(word) == kind for word in rows["text"].to_pylist()]
    yield rows.filter(np.array(is_of_kind, np.bool_))


def _classify_word(word: str) -> str:
    if not is_han(word):
        return "english"
    return "chinese" if len(word) > 1 else "character"
