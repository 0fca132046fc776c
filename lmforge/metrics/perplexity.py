"""Perplexity as KenLM and SRILM define it, and perplexities that compare unlike models."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from lmforge.core.arrays import Bools, Float64s, Int32s, Int64s, kernel
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.han import split_mixed_tokens
from lmforge.core.vocabulary import BOS, EOS, SPECIAL_WORDS, UNK, Vocabulary
from lmforge.ngram.model import NgramModel
from lmforge.ngram.score import score
from lmforge.ngram.text.sentences import Sentences


@dataclass(frozen=True)
class PerplexityStats:
    """Totals over a test set, weighted by its counts.

    Attributes:
        sentences: The number of sentences.
        words: The number of tokens, with OOVs and without </s>.
        oovs: The number of tokens outside the vocabulary.
        logprob: The log10 probability of the known words and of each </s>.
        oov_logprob: That of the OOVs, each scored as <unk>.
        hits: The number of known tokens that an n-gram of each order scored, unigrams first.
    """

    sentences: float
    words: float
    oovs: float
    logprob: float
    oov_logprob: float
    hits: tuple[float, ...]

    def __add__(self, other: "PerplexityStats") -> "PerplexityStats":
        return PerplexityStats(
            self.sentences + other.sentences,
            self.words + other.words,
            self.oovs + other.oovs,
            self.logprob + other.logprob,
            self.oov_logprob + other.oov_logprob,
            tuple(a + b for a, b in zip(self.hits, other.hits, strict=True)),
        )

    @property
    def perplexity(self) -> float:
        """SRILM's ppl, and KenLM's "excluding OOVs"."""
        return _to_perplexity(self.logprob, self.words - self.oovs + self.sentences)

    @property
    def perplexity_with_oovs(self) -> float:
        """KenLM's "including OOVs", where each scores as <unk>."""
        return _to_perplexity(self.logprob + self.oov_logprob, self.words + self.sentences)

    @property
    def perplexity_per_word(self) -> float | None:
        """SRILM's ppl1, which does not count </s> as a token."""
        known = self.words - self.oovs
        return _to_perplexity(self.logprob, known) if known > 0 else None

    @property
    def oov_rate(self) -> float:
        """The share of the words that are outside the vocabulary, from 0 to 1."""
        return self.oovs / self.words if self.words else 0.0

    @property
    def hit_ratios(self) -> list[float]:
        """For each order, the share of known tokens that an n-gram at least that long scored."""
        return [sum(self.hits[index:]) / sum(self.hits) for index in range(len(self.hits))]

    def as_dict(self) -> dict[str, Any]:
        """Return the totals and all that is derived from them, ready for JSON."""
        return {
            "perplexity": self.perplexity,
            "perplexity_with_oovs": self.perplexity_with_oovs,
            "perplexity_per_word": self.perplexity_per_word,
            "oov_rate": self.oov_rate,
            "hit_ratios": self.hit_ratios,
            **asdict(self),
        }


@dataclass(frozen=True)
class CommonTotals:
    """Several models' totals over what they can all score of a text. Those of its chunks add up.

    Attributes:
        logprobs: Each model's log10 probability of that.
        units: The number of tokens or characters in it.
        sentences: The number of sentences that it comes from.
        all_sentences: The number in the whole text.
    """

    logprobs: Float64s
    units: float
    sentences: float
    all_sentences: float

    def __add__(self, other: "CommonTotals") -> "CommonTotals":
        return CommonTotals(
            self.logprobs + other.logprobs,
            self.units + other.units,
            self.sentences + other.sentences,
            self.all_sentences + other.all_sentences,
        )

    @property
    def perplexities(self) -> list[float | None]:
        """Each model's perplexity per unit, or None if they have nothing in common."""
        return [_to_perplexity(each, self.units) if self.units else None for each in self.logprobs]

    @property
    def share(self) -> float:
        """The share of the sentences that count, from 0 to 1."""
        return self.sentences / self.all_sentences if self.sentences else 0.0


@dataclass(frozen=True)
class ScoredText:
    """Each token's score under one model. The arrays follow `text.ids`, and <s> has 0 in each.

    Attributes:
        text: The sentences.
        logprobs: Each token's log10 probability.
        orders: The order of the n-gram that gave it.
        unknown: Whether the token is outside the model's vocabulary.
        model_order: The model's highest order.
    """

    text: Sentences
    logprobs: Float64s
    orders: Int32s
    unknown: Bools
    model_order: int

    @cached_property
    def totals(self) -> Float64s:
        """Each sentence's log10 probability, or NaN if it has an OOV or a count of zero."""
        totals = _sum_by_sentence(self.text.starts, self.logprobs, self.unknown)
        totals[self.text.counts <= 0] = np.nan
        return totals

    def tally(self) -> PerplexityStats:
        """Return the totals over the whole text."""
        text = self.text
        hits = np.zeros(self.model_order + 1)
        logprob, oov_logprob, oovs = _sum_scores(
            text.starts, text.counts / COUNT_SCALE, self.logprobs, self.orders, self.unknown, hits
        )
        sentences, *by_order = hits.tolist()
        words = sum(by_order) + oovs - sentences
        return PerplexityStats(sentences, words, oovs, logprob, oov_logprob, tuple(by_order))


def score_text(model: NgramModel, text: Sentences) -> ScoredText:
    """Score each token of some sentences, which may be over any vocabulary."""
    known = text.reindex(model.vocabulary)
    scores = score(model, known)
    return ScoredText(text, scores.logprobs, scores.orders, known.ids == UNK, model.order)


def measure_perplexity(model: NgramModel, text: Sentences) -> PerplexityStats:
    """Return a model's perplexity, OOV rate and hit ratios on some sentences."""
    return score_text(model, text).tally()


def score_with_kenlm(model: Any, text: Sentences) -> ScoredText:
    """Score each token with a `kenlm.Model`, which alone can read KenLM's binary files."""
    words = np.array(text.vocabulary.words, object)[text.ids]
    rows = np.zeros((len(words), 3))
    for start, end in zip(text.starts[:-1], text.starts[1:], strict=True):
        rows[start + 1 : end] = list(model.full_scores(" ".join(words[start + 1 : end - 1])))
    logprobs, orders, unknown = rows.T
    return ScoredText(text, logprobs, orders.astype(np.int32), unknown > 0, model.order)


def sum_shared_tokens(results: Sequence[ScoredText]) -> CommonTotals:
    """Return the models' totals over those tokens of one text that they all know."""
    text = results[0].text
    counts = text.counts / COUNT_SCALE
    known = ~np.logical_or.reduce([result.unknown for result in results]) & (text.ids != BOS)
    weights = np.repeat(counts, np.diff(text.starts)) * known
    logprobs = np.array([weights @ result.logprobs for result in results])
    return CommonTotals(logprobs, float(weights.sum()), float(counts.sum()), float(counts.sum()))


def compute_comparable_perplexities(
    totals: Sequence[Float64s], text: Sentences
) -> tuple[list[float | None], float]:
    """Return perplexities per Han character or Latin word, whatever units the models have.

    Each is 10^(-L / (T + S)), over the S sentences in which no model has an OOV. L is their log10
    probability, and T the number of their characters and words.

    Args:
        totals: For each model, `ScoredText.totals`.
        text: The sentences, in any units.

    Returns:
        Each model's perplexity, or None if S is 0; and S as a share of all the sentences.
    """
    common = sum_comparable_sentences(totals, text)
    return common.perplexities, common.share


def sum_comparable_sentences(totals: Sequence[Float64s], text: Sentences) -> CommonTotals:
    """Return the totals behind `compute_comparable_perplexities`, which has the same arguments."""
    common = ~np.isnan(totals).any(axis=0)
    lengths = _count_units(text.vocabulary)
    all_counts = text.counts / COUNT_SCALE
    counts = all_counts[common]
    units = counts @ _sum_lengths(text.starts, text.ids, lengths)[common]
    logprobs = np.array([counts @ total[common] for total in totals])
    return CommonTotals(logprobs, float(units), float(counts.sum()), float(all_counts.sum()))


@lru_cache(maxsize=1)  # the chunks of a text share one
def _count_units(vocabulary: Vocabulary) -> Int32s:
    """Return each word's number of Han characters and Latin words, where </s> counts as one."""
    lengths = np.fromiter(map(len, map(split_mixed_tokens, vocabulary.words)), np.int32)
    lengths[: len(SPECIAL_WORDS)] = 0
    lengths[EOS] = 1
    return lengths


@kernel
def _sum_lengths(starts: Int64s, ids: Int32s, lengths: Int32s) -> Float64s:
    """Return the sum of the lengths of each sentence's words."""
    sums = np.empty(len(starts) - 1)
    for sentence in range(len(sums)):
        total = 0
        for token in range(starts[sentence], starts[sentence + 1]):
            total += lengths[np.uint32(ids[np.uint64(token)])]
        sums[sentence] = total
    return sums


@kernel
def _sum_by_sentence(starts: Int64s, logprobs: Float64s, unknown: Bools) -> Float64s:
    """Return the sum of each sentence's log probabilities, or NaN if it has an unknown token."""
    sums = np.empty(len(starts) - 1)
    for sentence in range(len(sums)):
        total = 0.0
        for token in range(starts[sentence], starts[sentence + 1]):
            total += np.nan if unknown[np.uint64(token)] else logprobs[np.uint64(token)]
        sums[sentence] = total
    return sums


@kernel
def _sum_scores(
    starts: Int64s,
    counts: Float64s,
    logprobs: Float64s,
    orders: Int32s,
    unknown: Bools,
    hits: Float64s,
) -> tuple[float, float, float]:
    """Return the log probabilities of the known and unknown tokens, and the number of unknown.

    `hits` gets the number of known tokens of each order, where <s> has the order 0.
    """
    logprob = 0.0
    oov_logprob = 0.0
    oovs = 0.0
    for sentence, count in enumerate(counts):
        for token in range(starts[sentence], starts[sentence + 1]):
            if unknown[token]:
                oov_logprob += count * logprobs[token]
                oovs += count
            else:
                logprob += count * logprobs[token]
                hits[orders[token]] += count
    return logprob, oov_logprob, oovs


def _to_perplexity(logprob: Any, tokens: Any) -> float:
    return float(10 ** min(-logprob / tokens, 300))  # beyond that, a float overflows
