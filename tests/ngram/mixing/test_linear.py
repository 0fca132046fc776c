import math

import numpy as np
import pytest

from lmforge.core.batch import Batch
from lmforge.core.errors import UserError
from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.mixing.compatibility import check_alike
from lmforge.ngram.mixing.linear import (
    compute_dev_probabilities,
    compute_mixture_perplexity,
    fit_weights,
    mix,
    mix_shards,
    unify_vocabularies,
)
from lmforge.ngram.mixing.remap import make_mixture_source
from lmforge.ngram.sharding.model_shard import Shard
from lmforge.ngram.text.encode import encode
from tests.ngram import plain_models as plain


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
    columns = [compute_dev_probabilities(Shard(model, ()), dev) for model in models]
    sources = list(map(plain.as_plain, models))

    def perplexity(weights):
        tokens = [("<s>", *line.split(), "</s>") for line in lines]
        events = [(t[:i], t[i]) for t in tokens for i in range(1, len(t)) if t[i] != "zzz"]
        return math.exp(-np.mean([math.log(exact(sources, weights, *e)) for e in events]))

    weights = fit_weights(columns, dev)
    assert compute_mixture_perplexity(columns, weights, dev) == pytest.approx(perplexity(weights))
    assert (
        perplexity(weights) < min(perplexity([w, 1 - w]) for w in np.arange(0.05, 1, 0.05)) + 1e-5
    )


def test_dev_counts_weigh_as_repeated_lines_and_no_weight_is_zero():
    models = unify_vocabularies([plain.trained(plain.random_lines(n), 2)[0] for n in range(3)])

    def weights(dev):
        return fit_weights(
            [compute_dev_probabilities(Shard(model, ()), dev) for model in models], dev
        )

    counted = weights(encode([Batch.of(["a b", "c d e"], [5_000_000, 1_000_000])]))
    assert counted == pytest.approx(weights(plain.sentences(["a b"] * 5 + ["c d e"])), abs=1e-5)
    assert counted.min() > 1e-5


def test_a_mixtures_masses_are_the_weighted_sum_of_its_sources():
    vocabulary = Vocabulary.of("abcdef")
    sources = [Shard(*plain.trained(plain.random_lines(n), n, vocabulary)) for n in (2, 4)]
    mixed = mix_shards(sources, [0.25, 0.75])
    first, second = (plain.by_ngram(source.model, source.history_probs) for source in sources)
    for history, mass in plain.by_ngram(mixed.model, mixed.history_probs).items():
        assert mass == pytest.approx(0.25 * first.get(history, 0) + 0.75 * second.get(history, 0))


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
