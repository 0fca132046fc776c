import io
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
from lmforge.ngram.sharding.estimate import count_ngram_rows
from lmforge.ngram.sharding.partitioner import SAMPLES_PER_SHARD, make_partitioner, sample_ngrams
from tests.ngram.plain_models import by_ngram
from tests.ngram.plain_sharding import count_in_shards, estimate_in_shards, sent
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


def in_shards(corpus, shards, order, **method):
    batches = [encoded(corpus[start::4], VOCABULARY) for start in range(4)]
    corpus_stats = reduce(add, map(compute_corpus_stats, batches))
    config = sent(make_config(VOCABULARY, corpus_stats, order, **method))
    partitioner = make_partitioner((sample_ngrams(batch, order, 1) for batch in batches), shards)
    rows = SparseCounts.concatenate([count_ngram_rows(batch, config) for batch in batches])
    return estimate_in_shards(rows, config, partitioner)


def joined_arpa(shards):
    """The shards' model, written in pieces after one sum by key."""
    sections = []
    for order in range(1, shards[0].model.order + 1):
        parts = [shard.extract_owned(order) for shard in shards]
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
    results = in_shards(corpus, shards, order, **method)
    assert joined_arpa(results) == file.getvalue()

    found = Counter()
    for shard in results:
        mine = [probs * shard.owns_histories(n) for n, probs in enumerate(shard.history_probs, 1)]
        found.update(by_ngram(shard.model, mine))
    assert +found == +Counter(by_ngram(whole, history_probs))


@pytest.mark.parametrize("shards", [1, 3, 30])
@pytest.mark.parametrize(("order", "cutoffs"), [(1, ()), (2, ()), (4, ()), (4, (1, 2, 2, 3))])
@pytest.mark.parametrize("method", METHODS)
def test_shards_give_the_unsharded_model_byte_for_byte(method, order, cutoffs, shards):
    assert_shards_give_the_whole(CORPUS, shards, order, cutoffs=cutoffs, **METHODS[method])


@pytest.mark.parametrize("method", METHODS)
def test_batches_shards_and_orders_may_be_empty(method):
    assert_shards_give_the_whole([("w1", 1), ("w2", 3)], 7, 5, **METHODS[method])


SKEWED = {
    "one word is half": lambda a, b, c: f"{a} the {b} the {c} the",
    "one phrase is half": lambda a, b, c: f"{a} {b} of the day {c}",
    "every sentence starts alike": lambda a, b, c: f"how to {a} {b}{c[-1]}",
    "one word repeats": lambda a, b, c: f"ha ha ha ha {a} ha ha ha {b}",
    "two words to a sentence": lambda a, b, c: f"{a} {b}",
}


@pytest.mark.parametrize("skew", SKEWED)
def test_no_shard_is_too_large_however_the_words_are_distributed(skew):
    words = np.random.default_rng(0).integers(0, 200, (40_000, 3)).astype(str)
    sentences = encoded([(line, 1) for line in sorted({SKEWED[skew](*row) for row in words})])
    config = make_config(sentences.vocabulary, compute_corpus_stats(sentences), 4)
    shard_tokens = len(sentences.ids) / 25
    sample = sample_ngrams(sentences, 4, SAMPLES_PER_SHARD / shard_tokens)
    partitioner = make_partitioner([sample], 25)
    shards = count_in_shards(count_ngram_rows(sentences, config), config, partitioner)
    assert max(len(shard.rows) for shard in shards) < 1.2 * shard_tokens
    assert 0 < max(len(shard.shared or ()) for shard in shards) <= 6 * len(sentences.vocabulary)


def test_random_cuts_give_the_unsharded_model():
    rng = np.random.default_rng(0)
    for _ in range(20):
        order, shards, words = rng.integers(2, 6), rng.integers(2, 40), rng.integers(1, 6)
        texts = (
            " ".join(f"w{n}" for n in rng.integers(0, words, rng.integers(1, 7))) for _ in range(80)
        )
        corpus = [(text, rng.choice([0.5, 1, 3])) for text in sorted(set(texts))]
        assert_shards_give_the_whole(corpus, shards, order, dev=DEV)
