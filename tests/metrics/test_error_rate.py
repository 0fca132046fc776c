import random

import numpy as np
import pytest

from lmforge.core.han import split_mixed_tokens
from lmforge.metrics.bootstrap import bootstrap_interval
from lmforge.metrics.error_rate import align, compute_error_metrics, compute_paired_difference
from lmforge.metrics.stats import Confusion
from lmforge.translate.terms import mark_terms


def slow_distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (x != y)))
    return row[-1]


def test_alignments_are_the_shortest_and_account_for_the_lengths():
    rng = random.Random(0)
    for _ in range(300):
        said, heard = (rng.choices(["香", "港", "a", "ab"], k=rng.randrange(8)) for _ in range(2))
        kinds = [edit.kind for edit in align(said, heard)]
        assert len(kinds) == slow_distance(said, heard)
        assert kinds.count("insertions") - kinds.count("deletions") == len(heard) - len(said)


def test_errors_are_split_by_kind_language_and_cantonese_terms():
    references = ["部printer壞咗", "天氣", "hong kong", "佢好"]
    nbests = [["部壞左"], ["天氣報告", "天氣"], ["hong kong"], []]
    stats = compute_error_metrics(references, nbests, mark_terms)
    counts = [getattr(stats, key) for key in ("tokens", "substitutions", "deletions", "insertions")]
    assert counts == [10, 1, 3, 2]
    assert (stats.error_rate, stats.oracle_error_rate) == (60, 40)
    assert stats.utterance_error_rate == 75
    parts = stats.parts
    assert (parts["english"].tokens, parts["chinese"].tokens) == (3, 7)
    assert parts["english"].error_rate == 33.33
    assert (parts["cantonese_terms"].tokens, parts["cantonese_terms"].error_rate) == (2, 100)
    assert parts["other_characters"].insertions == 2
    assert Confusion(reference="咗", hypothesis="左", count=1) in stats.confusions


def test_the_commonest_confusion_comes_first():
    stats = compute_error_metrics(["是", "是", "事"], [["士"], ["士"], ["是"]])
    assert stats.confusions[0] == Confusion(reference="是", hypothesis="士", count=2)
    assert stats.parts["english"].error_rate is None


def test_intervals_cover_the_true_rate_about_95_times_in_100():
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(200):
        lengths = rng.integers(1, 8, 200)
        errors = lengths * (rng.random(200) < 0.2)  # whole utterances go wrong together
        low, high = bootstrap_interval(errors.tolist(), lengths.tolist())
        covered += low <= 20 <= high
    assert 180 <= covered <= 197


def test_a_paired_interval_sees_a_gain_that_separate_ones_miss():
    references = ["香港天氣"] * 200
    before = ["香港天氣"] * 100 + ["鄉講田器"] * 100
    after = before[:-12] + ["香講田器"] * 12
    separate = [
        compute_error_metrics(references, [[t] for t in texts]) for texts in (before, after)
    ]
    assert separate[0].interval[0] < separate[1].error_rate
    change = compute_paired_difference(references, before, after)
    assert change.difference == pytest.approx(
        -100 * 12 / len(split_mixed_tokens("".join(references)))
    )
    assert change.interval[1] < 0
    assert (change.better, change.worse) == (12, 0)
