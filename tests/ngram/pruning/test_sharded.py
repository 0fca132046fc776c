import numpy as np
import pytest

from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.counting.corpus_stats import survey
from lmforge.ngram.counting.sparse_counts import Rows
from lmforge.ngram.estimation.config import make_plan
from lmforge.ngram.mixing.linear import dev_probabilities, mix_shards
from lmforge.ngram.mixing.remap import as_source
from lmforge.ngram.pruning.candidates import candidates, cutoff_for, outline, score_histogram
from lmforge.ngram.pruning.expectations import evidence
from lmforge.ngram.pruning.iterative import finish, prune
from lmforge.ngram.sharding.estimate import (
    estimate_shard,
    fit_parameters,
    ngram_rows,
    shard_statistics,
)
from lmforge.ngram.sharding.model_shard import Shard, cut, join
from lmforge.ngram.sharding.partitioner import Sharding
from tests.ngram import plain_models as plain

WORDS = "abcdefghijkl"
VOCABULARY = Vocabulary.of(WORDS)
TEXTS = {order: plain.random_lines(order, WORDS, 300) for order in (1, 2, 4)}
GIVEN = as_source(plain.as_arrays(plain.random_plain(1, 3, "abcxyz")), VOCABULARY)
WEIGHTS = [0.1, 0.2, 0.5, 0.2]


def estimated_in_shards(lines, order, sharding):
    text = plain.sentences(lines, VOCABULARY)
    plan = make_plan(VOCABULARY, survey(text), order)
    rows = ngram_rows(text, plan)
    owned = [sharding.of(rows.ids) == index for index in range(sharding.shards)]
    parts = [Rows(rows.ids[mine], rows.tallies[mine]) for mine in owned]
    first, *rest = (shard_statistics(part, plan, sharding) for part in parts)
    parameters = fit_parameters(sum(rest, first), plan, sharding)
    return [Shard(*estimate_shard(part, parameters), sharding, n) for n, part in enumerate(parts)]


@pytest.fixture(scope="module")
def whole():
    """The sources, and their mixture."""
    sources = [Shard(*plain.trained(lines, order, VOCABULARY)) for order, lines in TEXTS.items()]
    return [*sources, GIVEN], mix_shards([*sources, GIVEN], WEIGHTS)


@pytest.fixture(
    scope="module",
    params=[Sharding(1), Sharding(3), Sharding(5, (3, 4, 9)), Sharding(40, (5,))],
    ids=str,
)
def sharded(request):
    """Each source's shards, and the mixture's."""
    sharding = request.param
    sources = [estimated_in_shards(lines, order, sharding) for order, lines in TEXTS.items()]
    sources.append([cut(GIVEN, sharding, index) for index in range(sharding.shards)])
    return sources, [mix_shards(same, WEIGHTS) for same in zip(*sources, strict=True)]


def test_each_dev_token_is_scored_by_exactly_one_shard(whole, sharded):
    dev = plain.sentences(plain.random_lines(7, WORDS + "q"))
    for source, shards in zip(whole[0], sharded[0], strict=True):
        total = np.sum([dev_probabilities(shard, dev) for shard in shards], axis=0)
        assert total == pytest.approx(dev_probabilities(source, dev), rel=1e-6)


def test_mixed_shards_join_into_the_whole_mixture(whole, sharded):
    plain.assert_same(plain.as_plain(join(sharded[1])), plain.as_plain(whole[1].model))


@pytest.mark.parametrize("size", [40, 200, 900, 10**6])
def test_pruning_shards_gives_what_pruning_the_whole_does(whole, sharded, size):
    names = plain.sentences(TEXTS[4][:1])
    shards = sharded[1][::-1]
    cutoff = cutoff_for(sum(map(score_histogram, shards)), size)
    ngrams = outline(VOCABULARY, (candidates(shard, cutoff, names) for shard in shards))
    found = finish(ngrams, (evidence(shard, ngrams) for shard in shards), size, names)
    wanted = prune(whole[1].model, whole[1].masses, size, names)
    plain.assert_same(plain.as_plain(found), plain.as_plain(wanted))
