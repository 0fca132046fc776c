import pytest

from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.unseen import share_unseen_probability
from tests.ngram import plain_models as plain


def test_a_rare_unseen_word_does_not_outrank_a_common_seen_one():
    unseen = [f"rare{n}" for n in range(200)]
    model, _ = plain.trained(["a b", "b c"], 2, Vocabulary.of([*"abc", *unseen]))
    counts = dict.fromkeys(unseen, 0.01) | {"a": 1000, "b": 1000, "c": 1000, "rare0": 50}
    shared = plain.as_plain(share_unseen_probability(model, counts, "abc"))
    plain.assert_valid(shared)
    common, rare, rarer = (shared[(word,)][0] for word in ("c", "rare0", "rare1"))
    assert common > 20 * rare
    assert rare / rarer == pytest.approx(5000, rel=1e-3)
