import io
import random
import subprocess
from collections import Counter

import numpy as np
import pytest

from lmforge.core import threads
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.errors import UserError
from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.arpa.writer import write_arpa
from lmforge.ngram.counting.corpus_stats import compute_corpus_stats
from lmforge.ngram.estimation import count_stats, smooth
from lmforge.ngram.estimation.config import SMOOTHINGS, make_config
from lmforge.ngram.estimation.estimate import FallbackWarning, estimate
from lmforge.ngram.sharding.estimate import (
    ShardCounts,
    compute_shard_stats,
    count_ngram_rows,
    fit_parameters,
)
from lmforge.ngram.sharding.partitioner import Partitioner
from tests.ngram.plain_models import as_plain, assert_same, assert_valid, by_ngram, parsed
from tests.ngram.plain_training import (
    COUNTS,
    encoded,
    kind_of,
    plain_counts,
    plain_model,
    random_corpus,
    textbook_shares,
    tuned_shares,
)

pytestmark = pytest.mark.filterwarnings("ignore::lmforge.ngram.estimation.estimate.FallbackWarning")

VOCABULARY = Vocabulary.of(f"w{n}" for n in range(28))  # the last few are never seen


def cut_off(corpus, order, cutoffs):
    least = [0, 0, *cutoffs[1:], *cutoffs[-1:] * order] if cutoffs else [0] * (order + 1)
    return {g for g, count in plain_counts(corpus, order).items() if count < least[len(g)] > 1}


def arpa(model):
    write_arpa(model, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("counts", COUNTS)
@pytest.mark.parametrize(("order", "cutoffs"), [(1, ()), (2, ()), (3, (1, 2)), (5, (1, 1, 1, 3))])
@pytest.mark.parametrize("smoothing", ["kneser-ney", "katz"])
def test_textbook_smoothing_matches_the_reference(smoothing, order, cutoffs, counts):
    corpus = random_corpus(order, counts)
    model, _ = estimate(encoded(corpus, VOCABULARY), order, smoothing, cutoffs=cutoffs)
    shares, cut = textbook_shares(corpus, order, smoothing), cut_off(corpus, order, cutoffs)
    wanted = plain_model(shares, VOCABULARY.words, smoothing == "katz", cut)
    assert_same(as_plain(model), wanted, 1e-4)
    assert_valid(as_plain(model))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("smoothing", ["kneser-ney", "katz"])
def test_textbook_discounts_match_the_reference_where_no_order_falls_back(smoothing):
    corpus = random_corpus(1, lines=2500, words=4000)
    model, _ = estimate(sentences := encoded(corpus), 3, smoothing)
    shares = textbook_shares(corpus, 3, smoothing)
    wanted = plain_model(shares, sentences.vocabulary.words, smoothing == "katz")
    assert_same(as_plain(model), wanted, 1e-4)


@pytest.mark.parametrize("counts", COUNTS)
@pytest.mark.parametrize(("order", "cutoffs"), [(1, ()), (2, ()), (4, ()), (4, (1, 1, 2))])
@pytest.mark.parametrize("fitted", [False, True])
def test_tuned_matches_the_reference(fitted, order, cutoffs, counts):
    corpus = random_corpus(order, counts)
    sentences = encoded(corpus, VOCABULARY)
    dev = encoded(random_corpus(99), VOCABULARY) if fitted else None
    config = make_config(VOCABULARY, compute_corpus_stats(sentences), order, "tuned", dev)
    statistics = compute_shard_stats(
        ShardCounts(count_ngram_rows(sentences, config)), config, Partitioner(), 0
    )
    discounts = fit_parameters(statistics, config).discounts
    wanted = plain_model(
        tuned_shares(corpus, order, config.unit / COUNT_SCALE, discounts),
        VOCABULARY.words,
        cut=cut_off(corpus, order, cutoffs),
        concentration=lambda ngram: discounts[kind_of(ngram)].concentration,
    )
    model = as_plain(estimate(sentences, order, "tuned", dev, cutoffs)[0])
    assert_same(model, wanted, 1e-4)
    assert_valid(model)


@pytest.mark.parametrize(("order", "prune"), [(2, ()), (4, ()), (4, (0, 0, 1, 2))])
def test_kneser_ney_equals_lmplz_ngram_by_ngram(order, prune, peer, tmp_path):
    corpus = random_corpus(7, lines=3000, words=3000)
    command = [peer("lmplz"), "-o", order, "-S", "40M", "--vocab_estimate", 5000, "-T", tmp_path]
    command += ["--prune", *prune] if prune else []
    text = "".join(f"{line}\n" for line, _ in corpus).encode()
    done = subprocess.run(list(map(str, command)), input=text, capture_output=True, check=True)
    theirs = as_plain(parsed(done.stdout))
    model, _ = estimate(encoded(corpus), order, "kneser-ney", cutoffs=[n + 1 for n in prune])
    ours = as_plain(parsed(arpa(model)))
    theirs["<s>",] = (ours["<s>",][0], theirs["<s>",][1])  # lmplz gives it 1, and we give it 0
    assert_same(ours, theirs, 1e-4)


@pytest.mark.parametrize("counts", COUNTS)
def test_a_mass_is_how_often_the_history_precedes_a_token(counts):
    corpus = random_corpus(3, counts)
    model, history_probs = estimate(encoded(corpus), 4, cutoffs=(1, 1, 2))
    histories = Counter()
    for ngram, count in plain_counts(corpus, 4).items():
        histories[ngram[:-1]] += count
    found = by_ngram(model, history_probs)
    assert found == pytest.approx({ngram: histories[ngram] / histories[()] for ngram in found})


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_the_order_of_lines_and_the_number_of_threads_change_no_byte(smoothing, monkeypatch):
    corpus = random_corpus(5, "fractional", lines=400)
    dev = encoded(random_corpus(6), VOCABULARY)
    first = arpa(estimate(encoded(corpus, VOCABULARY), 4, smoothing, dev)[0])
    random.Random(0).shuffle(corpus)
    monkeypatch.setattr(threads, "THREADS", 5)
    monkeypatch.setattr(threads, "MIN_SPAN_LENGTH", 3)
    monkeypatch.setattr(smooth, "_BLOCK", 7)
    monkeypatch.setattr(count_stats, "_BLOCK", 50)
    assert arpa(estimate(encoded(corpus, VOCABULARY), 4, smoothing, dev)[0]) == first


AWKWARD = {
    "three lines": ([("a b", 1), ("b c", 1), ("a b c", 1)], 4),
    "one word in all": ([("a", 1)], 3),
    "one word per line": ([(f"w{n}", 1) for n in range(30)], 5),
    "order 1": (random_corpus(0), 1),
    "order 9": (random_corpus(0, lines=20), 9),
    "one line": ([(" ".join(line for line, _ in random_corpus(0)), 1)], 4),
    "every count 50": ([(line, 50) for line, _ in random_corpus(0, lines=200)], 4),
    "counts far apart": ([("a b", 1e-6), ("a c", 1e-6), ("b c a", 10**11), ("c", 1)], 3),
    "counts of zero": ([("a b", 0), ("a c", 2), ("d", 0)], 3),
    "empty sentences": ([("", 3), ("a", 1)], 3),
    "unknown words": ([("a <unk>", 2), ("<unk> <unk> a", 1), ("a a", 1)], 3),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("smoothing", [*SMOOTHINGS, "fitted"])
def test_awkward_text_gives_a_valid_model_that_reloads(smoothing, name):
    corpus, order = AWKWARD[name]
    sentences = encoded(corpus)
    if smoothing == "fitted":
        dev = encoded([("a b x", 1), ("w1 w0", 9)], sentences.vocabulary)
        model, history_probs = estimate(sentences, order, dev=dev)
    else:
        model, history_probs = estimate(sentences, order, smoothing)
    assert all(np.isfinite(level).all() for level in history_probs)
    assert_valid(as_plain(parsed(arpa(model))))


@pytest.mark.parametrize("smoothing", ["kneser-ney", "katz"])
def test_a_textbook_method_says_when_the_counts_do_not_suit_it(smoothing):
    doubled = [(line, 2) for line, _ in random_corpus(0)]
    with pytest.warns(FallbackWarning, match=f"3-grams do not suit {smoothing}.*tuned"):
        estimate(encoded(doubled), 3, smoothing)


@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        ([("a", 1)], {"order": 0}, "order must be from 1"),
        ([("a", 1)], {"order": 3, "smoothing": "kn"}, "use tuned, kneser-ney, katz"),
        ([("a", 1)], {"order": 2, "cutoffs": (1, 1, 2)}, "3 cut-offs for 2 orders"),
        ([("a", 1)], {"order": 3, "cutoffs": (1, 3, 2)}, "must not fall"),
        ([], {"order": 3}, "no text"),
        ([("a", 0)], {"order": 3}, "no text"),
        ([("a b c", 9e12), ("b", 9e12)], {"order": 3}, "check the count column"),
    ],
)
def test_what_cannot_be_estimated_is_refused(corpus, options, message):
    with pytest.raises(UserError, match=message):
        estimate(encoded(corpus), **options)
