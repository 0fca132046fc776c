import math

import numpy as np
import pytest

from lmforge.core.batch import Batch
from lmforge.core.errors import UserError
from lmforge.core.vocabulary import Vocabulary
from lmforge.metrics.perplexity import measure_perplexity
from lmforge.ngram.mixing.compatibility import check_alike
from lmforge.ngram.mixing.fit import (
    compute_mixture_perplexity,
    fit_bayesian,
    fit_linear_weights,
    score_tokens,
)
from lmforge.ngram.mixing.interpolation import SUFFIX_SHARE, Interpolation
from lmforge.ngram.mixing.merge import SHARE_SCALE, merge_sources
from lmforge.ngram.mixing.remap import make_mixture_source, unify_vocabularies
from lmforge.ngram.mixing.whole import mix_models
from lmforge.ngram.score import score
from lmforge.ngram.sharding.model_shard import Shard
from lmforge.ngram.text.encode import encode
from tests.ngram import plain_models as plain


def mix(models, weights):
    return mix_models(models, list(weights), bayesian=False).model


def scores_of(models, text):
    return score_tokens([Shard(model, ()) for model in models], [text], 3)[0]


def exact(models, weights, history, word):
    return sum(
        w * plain.probability(m, history, word) for m, w in zip(models, weights, strict=True)
    )


@pytest.mark.parametrize("orders", [(2, 3), (1, 4, 2), (4, 4, 4), (1, 1)])
def test_any_orders_and_vocabularies_merge_as_the_definition_says(orders):
    vocabularies = ["abcd", "cdefg", "axy"]
    models = [plain.random_plain(n, order, vocabularies[n]) for n, order in enumerate(orders)]
    weights = np.random.default_rng(0).dirichlet([2] * len(models))
    merged = plain.as_plain(mix(list(map(plain.as_arrays, models)), weights))
    listed = {g: exact(models, weights, g[:-1], g[-1]) for model in models for g in model}
    plain.assert_same(merged, plain.with_backoffs(listed))
    plain.assert_valid(merged)


def test_faulty_sources_still_give_a_valid_mixture():
    first, second = plain.random_plain(1, 3), plain.random_plain(2, 2)
    del first[("<unk>",)], second[("<unk>",)]
    first[("<s>", "<s>")] = first[("</s>", "a")] = (0.2, 1)
    second |= {g: (0.9, 1) for g in second if g[0] == "a" and len(g) == 2}
    merged = plain.as_plain(mix([plain.as_arrays(first), plain.as_arrays(second)], [0.1, 0.9]))
    plain.assert_valid(merged)
    assert ("<s>", "<s>") not in merged


def test_a_history_that_lists_every_word_still_sums_to_one():
    model = plain.random_plain(1, 2, "ab")
    model |= {("a", word): (0.2, 1) for word in plain.predicted_words(model)}
    plain.assert_valid(plain.as_plain(mix([plain.as_arrays(model)] * 2, [0.5, 0.5])))


def test_fitted_weights_beat_every_other_on_a_grid():
    texts = [plain.random_lines(1, "abcd"), plain.random_lines(2, "cdef")]
    models = unify_vocabularies([plain.trained(text, 3)[0] for text in texts])
    lines = [*texts[0][:30], *texts[1][:10], "a zzz e"]
    dev = plain.sentences(lines)
    scores = scores_of(models, dev)
    sources = list(map(plain.as_plain, models))

    def perplexity(weights):
        tokens = [("<s>", *line.split(), "</s>") for line in lines]
        events = [(t[:i], t[i]) for t in tokens for i in range(1, len(t)) if t[i] != "zzz"]
        return math.exp(-np.mean([math.log(exact(sources, weights, *e)) for e in events]))

    weights = fit_linear_weights(scores, dev)
    assert compute_mixture_perplexity(scores, Interpolation(tuple(weights)), dev) == pytest.approx(
        perplexity(weights)
    )
    assert (
        perplexity(weights) < min(perplexity([w, 1 - w]) for w in np.arange(0.05, 1, 0.05)) + 1e-5
    )


def test_dev_counts_weigh_as_repeated_lines_and_no_weight_is_zero():
    models = unify_vocabularies([plain.trained(plain.random_lines(n), 2)[0] for n in range(3)])

    def weights(dev):
        return fit_linear_weights(scores_of(models, dev), dev)

    counted = weights(encode([Batch.of(["a b", "c d e"], [5_000_000, 1_000_000])]))
    assert counted == pytest.approx(weights(plain.sentences(["a b"] * 5 + ["c d e"])), abs=1e-5)
    assert counted.min() > 1e-5


def test_a_mixtures_masses_are_the_weighted_sum_of_its_sources():
    vocabulary = Vocabulary.of("abcdef")
    sources = [Shard(*plain.trained(plain.random_lines(n), n, vocabulary)) for n in (2, 4)]
    mixed, _ = merge_sources(sources, Interpolation((0.25, 0.75), 0.6))
    first, second = (plain.by_ngram(source.model, source.history_probs) for source in sources)
    for history, mass in plain.by_ngram(mixed.model, mixed.history_probs).items():
        assert mass == pytest.approx(0.25 * first.get(history, 0) + 0.75 * second.get(history, 0))


def trained_sources(orders):
    vocabulary = Vocabulary.of("abcdef")
    texts = [plain.random_lines(n, words) for n, words in enumerate(["abcd", "cdef", "af"])]
    return [
        Shard(*plain.trained(text, n, vocabulary)) for text, n in zip(texts, orders, strict=True)
    ]


def bayesian_terms(sources, interpolation, history, word):
    """Return each source's weight times its probability, straight from the definition."""
    weights, probabilities = [], []
    for source, prior in zip(sources, interpolation.priors, strict=True):
        model = plain.as_plain(source.model)
        frequencies = plain.by_ngram(source.model, source.history_probs)
        chance = 1.0
        for start in reversed(range(len(history))):
            first = plain.probability(model, (), history[start].replace("<s>", "</s>"))
            seen = frequencies.get(history[start:], 0)
            chance = (1 - SUFFIX_SHARE) * seen + SUFFIX_SHARE * first * chance
        weights.append(prior * chance**interpolation.power)
        probabilities.append(plain.probability(model, history, word))
    return np.array(weights) / sum(weights) * probabilities


@pytest.mark.parametrize("orders", [(3, 3, 3), (1, 4, 2)])
def test_bayesian_weights_and_shares_are_as_defined_and_every_history_sums_to_one(orders):
    sources, interpolation = trained_sources(orders), Interpolation((0.7, 0.29, 0.01), 0.6)
    mixed, shares = merge_sources(sources, interpolation)
    merged = plain.as_plain(mixed.model)
    plain.assert_valid(merged)
    found = plain.by_ngram(mixed.model, shares)
    for ngram in list(merged)[::7]:
        if ngram != ("<s>",):
            terms = bayesian_terms(sources, interpolation, ngram[:-1], ngram[-1])
            assert merged[ngram][0] == pytest.approx(terms.sum(), rel=1e-4)
            assert found[ngram] == pytest.approx(terms / terms.sum() * SHARE_SCALE, abs=0.51)


def test_the_fitted_mixture_is_the_one_that_is_merged():
    sources, interpolation = trained_sources((3, 3, 3)), Interpolation((0.5, 0.3, 0.2), 0.7)
    text = plain.sentences(plain.random_lines(0, "abcd"))  # so that every n-gram is listed
    [scores] = score_tokens(sources, [text], 3)
    merged = measure_perplexity(merge_sources(sources, interpolation)[0].model, text).perplexity
    assert compute_mixture_perplexity(scores, interpolation, text) == pytest.approx(merged, 1e-5)


def test_the_fitted_power_and_free_priors_beat_their_neighbours_and_linear_weights():
    sources = trained_sources((3, 3, 3))
    lines = [*plain.random_lines(7, "abcd", 900), *plain.random_lines(8, "cdef", 300)]
    dev = plain.sentences(lines)
    [scores] = score_tokens(sources, [dev], 3)
    fitted = fit_bayesian(scores, dev, np.array([0.45, 0.45, 0.1]), np.array([True, True, False]))
    assert (fitted.priors[2], sum(fitted.priors)) == pytest.approx((0.1, 1))

    first, second, fixed = fitted.priors
    others = [Interpolation(tuple(fit_linear_weights(scores, dev)))]
    others += (Interpolation((first + d, second - d, fixed), fitted.power) for d in (-0.03, 0.03))
    others += (Interpolation(fitted.priors, fitted.power + d) for d in (-0.3, 0.3))
    best = compute_mixture_perplexity(scores, fitted, dev)
    assert all(best < compute_mixture_perplexity(scores, other, dev) for other in others)


def test_a_phrase_of_a_small_source_pays_its_weight_about_once():
    log, names = (plain.trained(text, 4)[0] for text in (plain.random_lines(0), ["p q r s t"] * 9))
    phrase = plain.sentences(["p q r s t"])
    linear, bayesian = (
        score(mix_models([log, names], [0.99, 0.01], bayesian=each).model, phrase).logprobs.sum()
        for each in (False, True)
    )
    assert linear < 5 * math.log10(0.01)
    assert bayesian > 2 * math.log10(0.01)


def test_a_given_model_moves_onto_another_vocabulary():
    given = plain.random_plain(4, 3, "abcde")
    source = make_mixture_source(plain.as_arrays(given), Vocabulary.of("0bcdexy"))
    moved = plain.as_plain(source.model)
    plain.assert_valid(moved)
    for ngram, (p, _) in given.items():
        if "a" in ngram:
            assert ngram not in moved
        elif ngram != ("<unk>",):
            assert moved[ngram][0] == pytest.approx(p, rel=1e-5)
    share = (given[("<unk>",)][0] + given[("a",)][0]) / 4
    assert [moved[(word,)][0] for word in ("0", "x", "y", "<unk>")] == pytest.approx([share] * 4)
    history_probs = plain.by_ngram(source.model, source.history_probs)
    assert source.history_probs[0].sum() == pytest.approx(1)
    for history, mass in history_probs.items():
        assert mass >= sum(m for other, m in history_probs.items() if other[1:] == history) - 1e-12


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [
        ("這 個 問 題 好 難", "这 个 问 题 很 难", "script: b has Simplified"),
        ("HONG KONG 香 港", "hong kong 香 港", "case: a has upper"),
        ("香港 天氣 好", "香 港 天 氣 好", "units: a has Chinese words"),
        ("▁hong ▁k ong", "hong kong", "units: a has subword"),
        ("h o n g", "hong kong", "units: a has single letters"),
        ("佢 哋 嘅 問 題 a b", "香 港 天 氣 iphone", None),
        ("hong kong", "這 個", None),
        ("Hong Kong MTR", "hong kong", None),
    ],
)
def test_plain_differences_of_script_case_and_units_are_refused(first, second, difference):
    sources = {"a": dict.fromkeys(first.split(), 1), "b": dict.fromkeys(second.split(), 1)}
    if difference:
        with pytest.raises(UserError, match=difference):
            check_alike(sources)
    else:
        assert check_alike(sources) is None
