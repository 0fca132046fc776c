"""Perplexity as KenLM and SRILM define it, and figures that compare unlike models."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lmforge.core.arrays import Bools, Float64s, Int32s, Int64s, kernel
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.han import split_mixed_tokens
from lmforge.core.vocabulary import BOS, EOS, SPECIAL_WORDS, UNK
from lmforge.ngram.model import NgramModel
from lmforge.ngram.score import score
from lmforge.ngram.text.sentences import Sentences


@dataclass(frozen=True)
class PerplexityStats:
    """Totals over a test set, weighted by its counts. Words leave out </s>, and include OOVs."""

    sentences: float
    words: float
    oovs: float
    logprob: float  # log10, of the known words and each </s>
    oov_logprob: float
    hits: tuple[float, ...]  # known tokens, by the order of the n-gram that scored them

    @property
    def perplexity(self) -> float:
        """SRILM's ppl, and KenLM's "excluding OOVs"."""
        return _perplexity(self.logprob, self.words - self.oovs + self.sentences)

    @property
    def perplexity_with_oovs(self) -> float:
        """KenLM's "including OOVs", where each scores as <unk>."""
        return _perplexity(self.logprob + self.oov_logprob, self.words + self.sentences)

    @property
    def perplexity_per_word(self) -> float | None:
        """SRILM's ppl1, which does not count </s> as a token."""
        known = self.words - self.oovs
        return _perplexity(self.logprob, known) if known > 0 else None

    @property
    def oov_rate(self) -> float:
        return self.oovs / self.words if self.words else 0.0

    @property
    def hit_ratios(self) -> list[float]:
        """For each order, the share of known tokens that an n-gram at least that long scored."""
        return [sum(self.hits[index:]) / sum(self.hits) for index in range(len(self.hits))]

    def as_dict(self) -> dict[str, Any]:
        figures = ("perplexity", "perplexity_with_oovs", "perplexity_per_word", "oov_rate")
        return {name: getattr(self, name) for name in (*figures, "hit_ratios")} | asdict(self)


@dataclass(frozen=True)
class ScoredText:
    """A text under one model. The arrays follow `text.ids`, and <s> has 0 in each."""

    text: Sentences
    logprobs: Float64s
    orders: Int32s
    unknown: Bools
    model_order: int

    @cached_property
    def totals(self) -> Float64s:
        """Each sentence's log10 probability, or NaN if it has an OOV or a count of zero."""
        starts = self.text.starts[:-1]
        whole = ~np.logical_or.reduceat(self.unknown, starts) & (self.text.counts > 0)
        return np.where(whole, np.add.reduceat(self.logprobs, starts), np.nan)

    def tally(self) -> PerplexityStats:
        text, hits = self.text, np.zeros(self.model_order + 1)
        logprob, oov_logprob, oovs = _add_up(
            text.starts, text.counts / COUNT_SCALE, self.logprobs, self.orders, self.unknown, hits
        )
        sentences, *by_order = hits.tolist()
        words = sum(by_order) + oovs - sentences
        return PerplexityStats(sentences, words, oovs, logprob, oov_logprob, tuple(by_order))


def score_text(model: NgramModel, text: Sentences) -> ScoredText:
    scores = score(model, known := text.reindex(model.vocabulary))
    return ScoredText(text, scores.logprobs, scores.orders, known.ids == UNK, model.order)


def measure_perplexity(model: NgramModel, text: Sentences) -> PerplexityStats:
    return score_text(model, text).tally()


def score_with_kenlm(model: Any, text: Sentences) -> ScoredText:
    """The same for a `kenlm.Model`, which alone can read KenLM's binary files."""
    words = np.array(text.vocabulary.words, object)[text.ids]
    rows = np.zeros((len(words), 3))
    for start, end in zip(text.starts[:-1], text.starts[1:], strict=True):
        rows[start + 1 : end] = list(model.full_scores(" ".join(words[start + 1 : end - 1])))
    return ScoredText(text, rows[:, 0], rows[:, 1].astype(np.int32), rows[:, 2] > 0, model.order)


def compute_shared_perplexities(results: Sequence[ScoredText]) -> list[float]:
    """Perplexities of one tokenised text on the tokens that every one of the models knows."""
    text = results[0].text
    known = ~np.logical_or.reduce([result.unknown for result in results]) & (text.ids != BOS)
    weights = np.repeat(text.counts / COUNT_SCALE, np.diff(text.starts)) * known
    return [_perplexity(weights @ result.logprobs, weights.sum()) for result in results]


def compute_comparable_perplexities(
    totals: Sequence[Float64s], text: Sentences
) -> tuple[list[float | None], float]:
    """10^(-L / (T + S)) for each model's sentence totals, and the share of sentences behind them.

    T counts the text's Han characters and Latin words, whatever units the models have. Only the
    S sentences that no model has an OOV in take part.
    """
    common = ~np.isnan(totals).any(axis=0)
    if not common.any():
        return [None] * len(totals), 0.0
    lengths = np.array([len(split_mixed_tokens(word)) for word in text.vocabulary.words], np.int32)
    lengths[: len(SPECIAL_WORDS)] = 0
    lengths[EOS] = 1
    counts = text.counts[common] / COUNT_SCALE
    units = counts @ np.add.reduceat(lengths[text.ids], text.starts[:-1])[common]
    share = counts.sum() / (text.counts / COUNT_SCALE).sum()
    return [_perplexity(counts @ total[common], units) for total in totals], float(share)


@kernel
def _add_up(
    starts: Int64s,
    counts: Float64s,
    logprobs: Float64s,
    orders: Int32s,
    unknown: Bools,
    hits: Float64s,
) -> tuple[float, float, float]:
    """The totals of known and of unknown tokens, and the number of unknown ones.

    `hits` gets the number of known tokens of each order, where <s> has the order 0.
    """
    logprob = oov_logprob = oovs = 0.0
    for sentence, count in enumerate(counts):
        for token in range(starts[sentence], starts[sentence + 1]):
            if unknown[token]:
                oov_logprob += count * logprobs[token]
                oovs += count
            else:
                logprob += count * logprobs[token]
                hits[orders[token]] += count
    return logprob, oov_logprob, oovs


def _perplexity(logprob: Any, tokens: Any) -> float:
    return float(10 ** min(-logprob / tokens, 300))  # beyond that, a float overflows
