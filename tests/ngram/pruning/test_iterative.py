import gzip
import math
import random
from itertools import islice

import numpy as np
import pytest

from lmforge.core.errors import UserError
from lmforge.core.han import split_mixed_tokens
from lmforge.core.vocabulary import Vocabulary
from lmforge.metrics.perplexity import measure_perplexity
from lmforge.ngram.history_probs import estimate_by_chain_rule
from lmforge.ngram.mixing.fit import fit_linear_weights, score_tokens
from lmforge.ngram.mixing.interpolation import Interpolation
from lmforge.ngram.mixing.merge import merge_sources
from lmforge.ngram.pruning.candidates import (
    CANDIDATES_PER_PLACE,
    build_candidate_trie,
    choose_cutoff,
    compute_score_histogram,
    select_candidates,
)
from lmforge.ngram.pruning.expectations import UNSEEN_HISTORIES, compute_expectations, gather_target
from lmforge.ngram.pruning.iterative import prune
from lmforge.ngram.pruning.stolcke import prune_by_entropy
from lmforge.ngram.sharding.model_shard import Shard
from tests.ngram import plain_models as plain


def whole_histories(model, history_probs):
    """The chance that each history is the longest that the model knows."""
    mass = {
        h: m * (1 - UNSEEN_HISTORIES) ** len(h)
        for h, m in plain.by_ngram(model, history_probs).items()
    }
    mass[()] = 1
    return {h: m - sum(mass[g] for g in mass if g and g[1:] == h) for h, m in mass.items()}


def relative_entropy(whole, pruned, histories):
    return sum(mass * plain.divergence(whole, pruned, h) for h, mass in histories.items() if mass)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_joints_match_summing_over_every_history(order):
    model, history_probs = plain.trained(plain.random_lines(order), order)
    shard, given, histories = (
        Shard(model, history_probs),
        plain.as_plain(model),
        whole_histories(model, history_probs),
    )
    ngrams = build_candidate_trie(model.vocabulary, [select_candidates(shard, 0)])
    found = plain.by_ngram(
        ngrams, gather_target(ngrams, [compute_expectations(shard, ngrams)]).expected_counts
    )
    assert found.keys() == given.keys()
    for (*history, word), expected_count in found.items():
        ending = [h for h in histories if list(h[len(h) - len(history) :]) == history]
        wanted = sum(histories[h] * plain.probability(given, h, word) for h in ending)
        assert expected_count == pytest.approx(wanted, rel=1e-5, abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_no_probability_can_be_moved_to_come_closer_to_the_unpruned_model(seed):
    model, history_probs = plain.trained(plain.random_lines(seed), 3)
    whole, histories = plain.as_plain(model), whole_histories(model, history_probs)
    pruned = plain.as_plain(prune(model, history_probs, 35))
    reached = relative_entropy(whole, pruned, histories)
    stolcke = plain.as_plain(prune_by_entropy(model, history_probs, 35))
    assert reached < relative_entropy(whole, stolcke, histories)
    for ngram in pruned:
        for factor in (0.98, 1.02):
            listed = {g: p * factor if g == ngram else p for g, (p, _) in pruned.items()}
            total = sum(p for g, p in listed.items() if len(g) == 1)
            moved = plain.with_backoffs(
                {g: p / total if len(g) == 1 else p for g, p in listed.items()}
            )
            if all(backoff > 0 for _, backoff in moved.values()):
                assert relative_entropy(whole, moved, histories) > reached - 1e-6


@pytest.mark.parametrize(
    ("lines", "order"),
    [
        (plain.random_lines(1), 2),
        (plain.random_lines(2), 5),
        (["a b c d e f"] * 10_000 + ["b a"], 4),
        (list("abcdef"), 5),
        (["a"], 1),
    ],
    ids=["bigrams", "5-grams", "one query is all", "one word per line", "unigrams"],
)
def test_every_size_is_met_exactly_by_a_valid_model(lines, order):
    model, history_probs = plain.trained(lines, order)
    for size in {*np.geomspace(len(model.vocabulary), model.size, 8).round(), model.size + 1}:
        pruned = prune(model, history_probs, int(size))
        assert pruned.size == min(size, model.size)
        plain.assert_valid(plain.as_plain(pruned))
    with pytest.raises(UserError, match=f"smallest possible size is {len(model.vocabulary)}"):
        prune(model, history_probs, len(model.vocabulary) - 1)


def test_names_survive_and_a_size_that_cannot_hold_them_is_refused():
    model, history_probs = plain.trained([*plain.random_lines(1, count=3000), "f e f d"], 3)
    names = plain.sentences(["f e f d"])
    tokens = ("<s>", "f", "e", "f", "d", "</s>")
    wanted = {tokens[i : i + n] for n in (2, 3) for i in range(len(tokens) - n + 1)}
    assert not wanted <= plain.as_plain(prune(model, history_probs, 25)).keys()
    for size in (18, 25):
        kept = plain.as_plain(prune(model, history_probs, size, names))
        assert wanted <= kept.keys()
        assert len(kept) == size
    with pytest.raises(UserError, match="smallest possible size is 18"):
        prune(model, history_probs, 17, names)


def test_a_deep_model_keeps_the_long_ngrams_of_a_frequent_query():
    rng = random.Random(0)
    rare = [" ".join(str(rng.randrange(500)) for _ in range(8)) for _ in range(200)]
    frequent = ["a x x x x x x b", "c x x x x x x d"]  # only the first word tells the last
    model, history_probs = plain.trained(rare + frequent * 100, 8)
    text = plain.sentences(frequent)
    pruned = prune(model, history_probs, model.size // 2)
    assert (
        measure_perplexity(pruned, text).perplexity
        < 1.02 * measure_perplexity(model, text).perplexity
    )


def test_candidates_stay_a_fixed_multiple_of_the_size_when_all_scores_tie():
    shard = Shard(*plain.trained([f"a{n} b{n} c{n}" for n in range(3000)], 3))
    chosen = select_candidates(shard, choose_cutoff(compute_score_histogram(shard), 500))
    assert sum(map(len, chosen)) == pytest.approx(CANDIDATES_PER_PLACE * 500, rel=0.15)


def test_a_mixture_pruned_with_its_masses_beats_mixing_and_plain_pruning(data):
    def sample(name):
        with gzip.open(data / "text" / name, "rt", encoding="utf-8") as file:
            lines = [part for line in islice(file, 3000) for part in line.split("。")]
        return list(dict.fromkeys(filter(None, (" ".join(split_mixed_tokens(s)) for s in lines))))[
            :4000
        ]

    texts = [sample("yue_wikipedia.txt.gz"), sample("zh_legco.txt.gz")]
    vocabulary = Vocabulary.of(word for text in texts for line in text for word in line.split())
    for text in texts:
        random.Random(0).shuffle(text)
    dev, test = (plain.sentences(texts[0][n : n + 200] + texts[1][n : n + 200]) for n in (0, 200))
    sources = [Shard(*plain.trained(text[400:], 4, vocabulary)) for text in texts]
    weights = fit_linear_weights(score_tokens(sources, [dev], sources[0].model.order)[0], dev)
    mixed, _ = merge_sources(sources, Interpolation(tuple(weights)))
    merged = mixed.model
    ours = measure_perplexity(prune(mixed.model, mixed.history_probs, 20_000), test).perplexity
    plainly = measure_perplexity(
        prune_by_entropy(merged, estimate_by_chain_rule(merged), 20_000), test
    ).perplexity
    assert math.isfinite(plainly)
    assert ours < 0.95 * plainly
