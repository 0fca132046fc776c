import io
import pickle
from collections import Counter
from functools import reduce
from operator import add

import numpy as np
import pytest

from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.arpa import writer
from lmforge.ngram.counting.corpus_stats import survey
from lmforge.ngram.counting.sparse_counts import Rows
from lmforge.ngram.estimation.config import make_plan
from lmforge.ngram.estimation.estimate import estimate
from lmforge.ngram.sharding.estimate import (
    estimate_shard,
    fit_parameters,
    ngram_rows,
    shard_statistics,
)
from lmforge.ngram.sharding.partitioner import Sharding, plan_sharding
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
    surveyed = reduce(add, map(survey, batches))
    plan = sent(make_plan(VOCABULARY, surveyed, order, **method))
    sharding = plan_sharding(surveyed, shards)
    rows = reduce(add, (ngram_rows(batch, plan) for batch in batches))
    places = sharding.of(rows.ids)
    parts = [Rows(rows.ids[places == n], rows.tallies[places == n]) for n in range(shards)]
    statistics = reduce(add, (sent(shard_statistics(part, plan, sharding)) for part in parts))
    parameters = sent(fit_parameters(statistics, plan, sharding))
    return sharding, [estimate_shard(part, parameters) for part in parts]


def joined_arpa(sharding, models):
    """The shards' model, written in pieces after one sum by key."""
    sections = []
    for order in range(1, models[0].order + 1):
        parts = [sharding.owned(model, n, order) for n, model in enumerate(models)]
        ids, logprobs, backoffs = map(np.concatenate, zip(*parts, strict=True))
        keys, places = np.unique(ids, axis=0, return_inverse=True)
        sections.append((keys, *(np.bincount(places, x, len(keys)) for x in (logprobs, backoffs))))
    sizes = writer.written_sizes([len(keys) for keys, *_ in sections])
    text = writer.arpa_header(sizes)
    for order, size in enumerate(sizes, 1):
        text += writer.arpa_section(order)
        text += writer.arpa_lines(VOCABULARY, *sections[order - 1]) if size else b""
    return text + writer.arpa_footer()


def assert_shards_give_the_whole(corpus, shards, order, **method):
    whole, masses = estimate(encoded(corpus, VOCABULARY), order, **method)
    writer.write_arpa(whole, file := io.BytesIO())
    sharding, results = in_shards(corpus, shards, order, **method)
    assert joined_arpa(sharding, [model for model, _ in results]) == file.getvalue()

    found = Counter()
    for shard, (model, its_masses) in enumerate(results):
        owners = [sharding.of_history(model.ngrams(n)) for n in range(1, order)]
        mine = [mass * (owner == shard) for mass, owner in zip(its_masses, owners, strict=True)]
        found.update(by_ngram(model, mine))
    assert +found == +Counter(by_ngram(whole, masses))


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
    sharding, results = in_shards(CORPUS, 7, 3)
    assert sharding.heavy
    wanted = whole.levels[1].logprobs[sharding.shared(whole.ngrams(2))]
    for model, _ in results:
        assert np.array_equal(model.levels[1].logprobs[sharding.shared(model.ngrams(2))], wanted)


def test_a_word_that_is_half_of_the_text_does_not_fill_one_shard():
    rng = np.random.default_rng(0)
    lines = [" the ".join(f"w{n}" for n in rng.integers(0, 500, 6)) for _ in range(1000)]
    sentences = encoded([(line, 1) for line in lines])
    rows = ngram_rows(sentences, make_plan(sentences.vocabulary, survey(sentences), 4))

    def largest(sharding):
        return np.bincount(sharding.of(rows.ids)).max() / len(rows)

    assert largest(Sharding(16)) > 0.4
    assert largest(plan_sharding(survey(sentences), 16)) < 0.12
