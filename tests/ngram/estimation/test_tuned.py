import gzip
import random
from dataclasses import replace

import numpy as np
import pytest

from lmforge.core.batch import COUNT_SCALE
from lmforge.core.han import split_mixed_tokens
from lmforge.core.vocabulary import BOS, UNK
from lmforge.ngram.counting.corpus_stats import compute_corpus_stats
from lmforge.ngram.counting.counts import CountingInput, accumulate_lower_orders
from lmforge.ngram.estimation import config, tuned_fit
from lmforge.ngram.estimation.config import make_config
from lmforge.ngram.estimation.count_stats import compute_count_stats
from lmforge.ngram.estimation.estimate import choose_discounts, estimate
from lmforge.ngram.estimation.smooth import smooth
from lmforge.ngram.score import score
from lmforge.ngram.text.deduplicate import deduplicate
from tests.ngram.plain_models import as_plain, assert_same
from tests.ngram.plain_training import encoded, random_corpus

pytestmark = pytest.mark.filterwarnings("ignore::lmforge.ngram.estimation.estimate.FallbackWarning")


def log_likelihood(model, corpus):
    text = encoded(corpus, model.vocabulary)
    weights = np.repeat(text.counts / COUNT_SCALE, np.diff(text.starts)) * ~np.isin(
        text.ids, (UNK, BOS)
    )
    return weights @ score(model, text).logprobs * np.log(10), weights.sum()


def perplexity(model, corpus):
    total, tokens = log_likelihood(model, corpus)
    return np.exp(-total / tokens)


def trained(corpus, smoothing="tuned", dev=None):
    sentences = deduplicate(encoded(corpus))
    return estimate(sentences, 3, smoothing, dev and encoded(dev, sentences.vocabulary))[0]


@pytest.mark.parametrize("factor", [0.001, 2, 50, 10**6])
def test_scaling_every_count_changes_nothing(factor):
    corpus = random_corpus(1, "repeated")
    scaled = [(line, count * factor) for line, count in corpus]
    assert_same(as_plain(trained(scaled)), as_plain(trained(corpus)), 1e-4)


def test_the_unit_is_one_even_if_most_queries_are_shared_among_readings():
    rng = random.Random(0)
    shares = [rng.uniform(0.5, 0.95) for _ in range(100)]
    shares += [1 - share for share in shares]
    sentences = encoded([(f"w{n}", count) for n, count in enumerate(shares + [1] * 150)])
    unit = make_config(sentences.vocabulary, compute_corpus_stats(sentences), 3).unit
    assert unit == pytest.approx(COUNT_SCALE, rel=0.1)


def test_the_fit_sees_the_true_likelihood_and_its_true_gradient():
    sentences, dev = encoded(random_corpus(1, "repeated")), random_corpus(2, "repeated", words=30)
    vocabulary = sentences.vocabulary
    fitting = make_config(
        vocabulary, compute_corpus_stats(sentences), 4, dev=encoded(dev, vocabulary)
    )
    counts = fitting.count(CountingInput.of_sentences(sentences, fitting.unit))
    accumulate_lower_orders(counts)
    summary = compute_count_stats(counts, fitting)
    discounts = choose_discounts(summary, replace(fitting, dev=None))
    groups = {kind: tuned_fit._collect_dev_ngrams(kind, summary, fitting.dev) for kind in discounts}
    weights = [level.counts / COUNT_SCALE for level in fitting.dev]
    values = np.array([[*d.slopes.ravel(), d.concentration] for d in discounts.values()])

    likelihood, gradient = tuned_fit._compute_likelihood(groups, values, weights)
    assert likelihood == pytest.approx(log_likelihood(smooth(counts, discounts, fitting), dev)[0])
    step = values * np.random.default_rng(0).normal(0, 1e-5, values.shape)
    up, down = (
        tuned_fit._compute_likelihood(groups, values + move, weights)[0] for move in (step, -step)
    )
    assert (up - down) / 2 == pytest.approx((gradient * step).sum(), rel=1e-4)


def test_a_long_dev_text_is_sampled(monkeypatch):
    monkeypatch.setattr(config, "MAX_DEV_NGRAMS", 100)
    sentences = encoded(random_corpus(1))
    dev = make_config(sentences.vocabulary, compute_corpus_stats(sentences), 4, dev=sentences).dev
    assert 50 < sum(np.count_nonzero(level.counts) for level in dev) <= 100


def test_dev_text_with_no_known_word_leaves_the_model_sound():
    corpus, held_out = random_corpus(1), random_corpus(2)
    misled = perplexity(trained(corpus, dev=[("x y z", 1)]), held_out)
    assert misled == pytest.approx(perplexity(trained(corpus), held_out), rel=0.03)


@pytest.fixture(scope="module")
def log(data):
    """Part of a real log, with two samples each of its later traffic and of queries it lacks."""
    with gzip.open(data / "queries/sogou_counts.tsv.gz", "rt", encoding="utf-8") as file:
        rows = [line.rsplit("\t", 1) for line in file][::8]
    queries = [(" ".join(split_mixed_tokens(query)), int(count)) for query, count in rows]
    rng = np.random.default_rng(0)
    split = [(query, rng.multinomial(count, [0.9, 0.05, 0.05])) for query, count in queries]
    seen = [row for n, row in enumerate(split) if n % 20 > 1]
    train, *traffic = ([(q, int(n[part])) for q, n in seen if n[part]] for part in range(3))
    return train, traffic, [[(query, 1) for query, _ in queries[part::20]] for part in (0, 1)]


def test_on_a_real_log_the_default_rivals_kneser_ney_and_fitting_beats_both(log):
    train, *kinds = log
    textbook, default = trained(train, "kneser-ney"), trained(train)
    for dev, test in kinds:
        unfitted = perplexity(default, test), perplexity(textbook, test)
        assert unfitted[0] < 1.02 * unfitted[1]
        assert perplexity(trained(train, dev=dev), test) < 0.98 * min(unfitted)


def test_a_log_cut_at_a_count_still_leaves_room_for_new_queries(log):
    train, _, (_, new) = log
    cut = [(query, count) for query, count in train if count >= 5]
    assert perplexity(trained(cut), new) < 0.9 * perplexity(trained(cut, "kneser-ney"), new)


def test_a_few_lines_of_dev_text_do_no_harm(log):
    train, (dev, test), _ = log
    assert perplexity(trained(train, dev=dev[-5:]), test) < 1.03 * perplexity(trained(train), test)
