import io
import pickle
from collections import Counter
from functools import reduce
from operator import add

import numpy as np
import pytest

from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.arpa import writer
from lmforge.ngram.counting.corpus_stats import compute_corpus_stats
from lmforge.ngram.counting.sparse_counts import SparseCounts
from lmforge.ngram.estimation.config import make_config
from lmforge.ngram.estimation.estimate import estimate
from lmforge.ngram.sharding.estimate import (
    compute_shard_stats,
    count_ngram_rows,
    estimate_shard,
    fit_parameters,
)
from lmforge.ngram.sharding.partitioner import Partitioner, make_partitioner
from tests.ngram.plain_models import by_ngram
from tests.ngram.plain_training import encoded, random_corpus

pytestmark = pytest.mark.filterwarnings("ignore::lmforge.ngram.estimation.estimate.FallbackWarning")

VOCABULARY = Vocabulary.of(f"w{n}" for n in range(70))
CORPUS = random_corpus(1, "fractional", words=60) + random_corpus(2, "repeated", words=60)
DEV = encoded(random_corpus(3, words=80), VOCABULARY)
METHODS = {
    "kneser-ney": {"smoothing": "kneser-ney"},
    "katz": {"smoothing": "katz"},
    "tuned": {},
    "fitted": {"dev": DEV},
}


def sent(value):
    return pickle.loads(pickle.dumps(value))


def in_shards(corpus, shards, order, **method):
    """What an engine does."""
    batches = [encoded(corpus[start::4], VOCABULARY) for start in range(4)]
    corpus_stats = reduce(add, map(compute_corpus_stats, batches))
    config = sent(make_config(VOCABULARY, corpus_stats, order, **method))
    partitioner = make_partitioner(corpus_stats, shards)
    rows = reduce(add, (count_ngram_rows(batch, config) for batch in batches))
    places = partitioner.of(rows.ids)
    parts = [SparseCounts(rows.ids[places == n], rows.counts[places == n]) for n in range(shards)]
    statistics = reduce(
        add, (sent(compute_shard_stats(part, config, partitioner)) for part in parts)
    )
    parameters = sent(fit_parameters(statistics, config, partitioner))
    return partitioner, [estimate_shard(part, parameters) for part in parts]


def joined_arpa(partitioner, models):
    """The shards' model, written in pieces after one sum by key."""
    sections = []
    for order in range(1, models[0].order + 1):
        parts = [partitioner.owned(model, n, order) for n, model in enumerate(models)]
        ids, logprobs, backoffs = map(np.concatenate, zip(*parts, strict=True))
        keys, places = np.unique(ids, axis=0, return_inverse=True)
        sections.append((keys, *(np.bincount(places, x, len(keys)) for x in (logprobs, backoffs))))
    sizes = writer.get_written_sizes([len(keys) for keys, *_ in sections])
    text = writer.format_header(sizes)
    for order, size in enumerate(sizes, 1):
        text += writer.format_section(order)
        text += writer.format_lines(VOCABULARY, *sections[order - 1]) if size else b""
    return text + writer.format_footer()


def assert_shards_give_the_whole(corpus, shards, order, **method):
    whole, history_probs = estimate(encoded(corpus, VOCABULARY), order, **method)
    writer.write_arpa(whole, file := io.BytesIO())
    partitioner, results = in_shards(corpus, shards, order, **method)
    assert joined_arpa(partitioner, [model for model, _ in results]) == file.getvalue()

    found = Counter()
    for shard, (model, its_masses) in enumerate(results):
        owners = [partitioner.of_history(model.ngrams(n)) for n in range(1, order)]
        mine = [mass * (owner == shard) for mass, owner in zip(its_masses, owners, strict=True)]
        found.update(by_ngram(model, mine))
    assert +found == +Counter(by_ngram(whole, history_probs))


@pytest.mark.parametrize("shards", [1, 3, 7])
@pytest.mark.parametrize(("order", "cutoffs"), [(1, ()), (2, ()), (4, ()), (4, (1, 2, 2, 3))])
@pytest.mark.parametrize("method", METHODS)
def test_shards_give_the_unsharded_model_byte_for_byte(method, order, cutoffs, shards):
    assert_shards_give_the_whole(CORPUS, shards, order, cutoffs=cutoffs, **METHODS[method])


@pytest.mark.parametrize("method", METHODS)
def test_batches_shards_and_orders_may_be_empty(method):
    assert_shards_give_the_whole([("w1", 1), ("w2", 3)], 7, 5, **METHODS[method])


def test_every_shard_has_the_true_bigrams_of_heavy_words():
    whole, _ = estimate(encoded(CORPUS, VOCABULARY), 3)
    partitioner, results = in_shards(CORPUS, 7, 3)
    assert partitioner.split_words
    wanted = whole.levels[1].logprobs[partitioner.shared(whole.ngrams(2))]
    for model, _ in results:
        assert np.array_equal(model.levels[1].logprobs[partitioner.shared(model.ngrams(2))], wanted)


def test_a_word_that_is_half_of_the_text_does_not_fill_one_shard():
    rng = np.random.default_rng(0)
    lines = [" the ".join(f"w{n}" for n in rng.integers(0, 500, 6)) for _ in range(1000)]
    sentences = encoded([(line, 1) for line in lines])
    rows = count_ngram_rows(
        sentences, make_config(sentences.vocabulary, compute_corpus_stats(sentences), 4)
    )

    def largest(partitioner):
        return np.bincount(partitioner.of(rows.ids)).max() / len(rows)

    assert largest(Partitioner(16)) > 0.4
    assert largest(make_partitioner(compute_corpus_stats(sentences), 16)) < 0.12
