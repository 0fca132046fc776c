import numpy as np
import pytest

from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.counting.corpus_stats import compute_corpus_stats
from lmforge.ngram.estimation.config import make_config
from lmforge.ngram.mixing.fit import score_tokens
from lmforge.ngram.mixing.interpolation import Interpolation
from lmforge.ngram.mixing.merge import merge_sources
from lmforge.ngram.mixing.remap import make_mixture_source
from lmforge.ngram.pruning.candidates import (
    build_candidate_trie,
    choose_cutoff,
    compute_score_histogram,
    select_candidates,
)
from lmforge.ngram.pruning.expectations import compute_expectations
from lmforge.ngram.pruning.iterative import prune, prune_candidates
from lmforge.ngram.sharding.estimate import count_ngram_rows
from lmforge.ngram.sharding.excerpt import make_excerpts
from lmforge.ngram.sharding.model_shard import Shard, extract_shard, join_shards
from lmforge.ngram.sharding.partitioner import make_partitioner, sample_ngrams
from tests.ngram import plain_models as plain
from tests.ngram.plain_sharding import estimate_in_shards

WORDS = "abcdefghijkl"
VOCABULARY = Vocabulary.of(WORDS)
TEXTS = {order: plain.random_lines(order, WORDS, 300) for order in (1, 2, 4)}
GIVEN = make_mixture_source(plain.as_arrays(plain.random_plain(1, 3, "abcxyz")), VOCABULARY)
BAYESIAN = Interpolation((0.1, 0.2, 0.5, 0.2), 0.6)


def estimated_in_shards(lines, order, partitioner):
    text = plain.sentences(lines, VOCABULARY)
    config = make_config(VOCABULARY, compute_corpus_stats(text), order)
    counting = make_config(VOCABULARY, compute_corpus_stats(text), partitioner.order)
    return estimate_in_shards(count_ngram_rows(text, counting), config, partitioner)


@pytest.fixture(scope="module")
def whole():
    """The sources, and their mixture."""
    sources = [Shard(*plain.trained(lines, order, VOCABULARY)) for order, lines in TEXTS.items()]
    return [*sources, GIVEN], merge_sources([*sources, GIVEN], BAYESIAN)[0]


@pytest.fixture(scope="module", params=[1, 3, 14, 150])
def sharded(request):
    """Each source's shards, and the mixture's."""
    sample = sample_ngrams(plain.sentences(TEXTS[4], VOCABULARY), 4, 1)
    partitioner = make_partitioner([sample], request.param)
    sources = [estimated_in_shards(lines, order, partitioner) for order, lines in TEXTS.items()]
    sources.append(
        [extract_shard(GIVEN, partitioner, index) for index in range(partitioner.shards)]
    )
    return sources, [merge_sources(same, BAYESIAN)[0] for same in zip(*sources, strict=True)]


def test_each_dev_token_is_scored_by_exactly_one_shard(whole, sharded):
    dev = plain.sentences(plain.random_lines(7, WORDS + "q"))
    [wanted] = score_tokens(whole[0], [dev], 4)
    first, *others = (score_tokens(same, [dev], 4)[0] for same in zip(*sharded[0], strict=True))
    total = sum(others, first)
    np.testing.assert_allclose(total.probabilities, wanted.probabilities, rtol=1e-6)
    np.testing.assert_allclose(total.log_history_probs, wanted.log_history_probs, atol=1e-5)


def test_mixed_shards_join_into_the_whole_mixture(whole, sharded):
    plain.assert_same(plain.as_plain(join_shards(sharded[1])), plain.as_plain(whole[1].model))


@pytest.mark.parametrize("size", [40, 200, 900, 10**6])
def test_pruning_shards_gives_what_pruning_the_whole_does(whole, sharded, size):
    names = plain.sentences(TEXTS[4][:1])
    shards = sharded[1][::-1]
    cutoff = choose_cutoff(sum(map(compute_score_histogram, shards)), size)
    ngrams = build_candidate_trie(
        VOCABULARY, (select_candidates(shard, cutoff, names) for shard in shards)
    )
    excerpts = list(make_excerpts(ngrams, shards[0].partitioner))

    def expect(shard):
        excerpt = excerpts[shard.index]
        assert excerpt.to_model(shard.model).size <= shard.model.size
        by_order = enumerate(compute_expectations(shard, excerpt.to_model(shard.model)), 1)
        return [terms._replace(rows=excerpt.to_whole_rows(n, terms.rows)) for n, terms in by_order]

    found = prune_candidates(ngrams, map(expect, shards), size, names)
    wanted = prune(whole[1].model, whole[1].history_probs, size, names)
    plain.assert_same(plain.as_plain(found), plain.as_plain(wanted))
