import random
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from lmforge.core.batch import COUNT_SCALE
from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.arpa.validate import sum_histories
from lmforge.ngram.estimation.estimate import estimate
from lmforge.ngram.support import (
    SUPPORTED,
    compute_occurrence_support,
    group_support,
    to_person_ids,
)
from lmforge.ngram.text.sentences import Sentences


def merged(*supports):
    return int(group_support(1, np.zeros(len(supports), np.int64), np.array(supports))[0])


def test_merging_is_the_union_of_sets_of_people_in_any_order():
    rng = random.Random(0)
    people = to_person_ids(np.array([0, 1, 2**31 - 2, 2**32 - 1, 12345])).tolist()
    for _ in range(300):
        typed = rng.choices(people, k=rng.randint(2, 6))
        cut = rng.randrange(1, len(typed))
        whole = merged(merged(*typed[:cut]), merged(*typed[cut:]))
        assert whole == merged(*sorted(typed))
        assert (whole == SUPPORTED) == (len(set(typed)) >= 3)


def test_without_users_each_occurrence_is_a_person():
    counts = np.array([COUNT_SCALE // 4, COUNT_SCALE, 2 * COUNT_SCALE, 3 * COUNT_SCALE])
    fraction, once, twice, thrice = compute_occurrence_support(np.array([10, 20, 30, 40]), counts)
    assert thrice == merged(once, twice) == merged(fraction, twice) == SUPPORTED
    assert SUPPORTED not in (merged(twice, twice), merged(fraction, once))


@pytest.mark.filterwarnings("ignore:the counts of")
@pytest.mark.parametrize("smoothing", ["tuned", "kneser-ney", "katz"])
def test_a_model_lists_exactly_the_ngrams_of_three_people_and_sums_to_one(smoothing):
    rng = random.Random(1)
    typed = {
        tuple(rng.choices("abcdefgh", k=rng.randint(1, 5))): rng.randrange(1, 9) for _ in range(150)
    }
    people = defaultdict(set)
    for words, person in typed.items():
        marked = ("<s>", *words, "</s>")
        for order in (2, 3):
            for start in range(len(marked) - order + 1):
                people[" ".join(marked[start : start + order])].add(person)

    counts = [rng.choice([1, 1, 50]) * COUNT_SCALE for _ in typed]
    sentences = Sentences.of(typed, Vocabulary.of("abcdefgh"), counts)
    model, _ = estimate(replace(sentences, support=np.array([*typed.values()])), 3, smoothing)
    listed = {model.ngram_text(ngram) for order in (2, 3) for ngram in model.ngrams(order)}
    assert listed == {ngram for ngram, who in people.items() if len(who) >= 3}
    assert len(listed) < len(people) / 2
    for total in sum_histories(model):
        assert total == pytest.approx(1, abs=1e-5)
