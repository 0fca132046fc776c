import math
import random
from collections import Counter

import pytest

from lmforge.core.errors import UserError
from lmforge.ngram.history_probs import (
    estimate_by_chain_rule,
    estimate_from_text,
    estimate_stationary,
)
from lmforge.ngram.pruning.stolcke import (
    compute_entropy_losses,
    prune_by_entropy,
    prune_by_threshold,
)
from tests.ngram import plain_models as plain


def chain_mass(model, history):
    first = model[("</s>",) if history[0] == "<s>" else history[:1]][0]
    return first * math.prod(model[history[:n]][0] for n in range(2, len(history) + 1))


def slow_losses(model):
    """Drop each n-gram in turn, and sum the relative entropy over the vocabulary."""
    losses = {}
    for ngram in (ngram for ngram in model if len(ngram) > 1):
        history = ngram[:-1]
        near = {g: p for g, (p, _) in model.items() if len(g) < len(ngram) or g[:-1] == history}
        del near[ngram]
        change = plain.divergence(model, plain.with_backoffs(near), history)
        losses[ngram] = chain_mass(model, history) * change
    return losses


def parts(ngram):
    return {ngram[i:j] for i in range(len(ngram)) for j in range(i + 1, len(ngram) + 1)}


@pytest.fixture(scope="module", params=[2, 3, 4])
def case(request):
    model = plain.random_plain(request.param, request.param)
    return model, plain.as_arrays(model), slow_losses(model)


def test_losses_are_the_relative_entropy_of_dropping_each_ngram(case):
    _, model, wanted = case
    found = plain.by_ngram(model, compute_entropy_losses(model, estimate_by_chain_rule(model)))
    assert {ngram: found[ngram] for ngram in wanted} == pytest.approx(wanted, rel=1e-3, abs=1e-8)


def test_a_threshold_keeps_what_reaches_it_and_what_that_needs(case):
    given, model, losses = case
    kept = {part for g, loss in losses.items() if math.expm1(loss) >= 2e-3 for part in parts(g)}
    wanted = plain.with_backoffs({g: p for g, (p, _) in given.items() if g in kept or len(g) == 1})
    assert len(model.vocabulary) < len(wanted) < len(given)
    plain.assert_same(
        plain.as_plain(prune_by_threshold(model, estimate_by_chain_rule(model), 2e-3)), wanted
    )


def test_every_size_is_met_exactly_with_the_costliest_ngrams(case):
    given, model, losses = case
    rank = {g: max(loss for other, loss in losses.items() if g in parts(other)) for g in losses}
    for size in range(len(model.vocabulary), model.size + 2, 3):
        pruned = plain.as_plain(prune_by_entropy(model, estimate_by_chain_rule(model), size))
        assert len(pruned) == min(size, model.size)
        plain.assert_same(pruned, plain.with_backoffs({g: given[g][0] for g in pruned}))
        plain.assert_valid(pruned)
        worst_kept = min((rank[g] for g in rank if g in pruned), default=math.inf)
        assert all(rank[g] <= worst_kept + 1e-8 for g in rank if g not in pruned)


def test_a_size_below_the_vocabulary_is_refused_with_the_smallest(case):
    _, model, _ = case
    with pytest.raises(UserError, match="the smallest possible size is 9"):
        prune_by_entropy(model, estimate_by_chain_rule(model), 8)


def test_a_long_text_decides_the_masses_and_a_short_one_leaves_none_at_zero():
    lines = plain.random_lines(1)
    model, _ = plain.trained(lines, 3)
    tokens = [("<s>", *line.split()) for line in lines]
    counts = Counter(t[i : i + n] for t in tokens for n in (1, 2) for i in range(len(t) - n + 1))
    found = plain.by_ngram(model, estimate_from_text(model, plain.sentences(lines * 2000)))
    total = sum(map(len, tokens))
    assert found == pytest.approx({history: counts[history] / total for history in found}, abs=1e-4)
    sparse = plain.by_ngram(model, estimate_from_text(model, plain.sentences(["a"])))
    assert all(sparse[history] > 0 for history in counts)


def test_stationary_masses_are_the_frequencies_in_text_that_the_model_writes():
    given, rng = plain.random_plain(5, 3), random.Random(0)
    words, counts, history = plain.predicted_words(given), Counter(), ("<s>",)
    for _ in range(20_000):
        counts.update({history[-1:], history})
        [word] = rng.choices(words, [plain.probability(given, history, word) for word in words])
        history = ("<s>",) if word == "</s>" else (history[-1], word)
    model = plain.as_arrays(given)
    found = plain.by_ngram(model, estimate_stationary(model))
    assert found == pytest.approx(
        {history: counts[history] / 20_000 for history in found}, abs=0.008
    )
