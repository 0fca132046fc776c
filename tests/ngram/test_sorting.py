import numpy as np
import pytest

from lmforge.core import threads
from lmforge.ngram.sorting import sort_by_key


@pytest.mark.parametrize("limit", [1, 7, 5000])
@pytest.mark.parametrize("chosen", [None, 0, 600])
def test_the_sort_is_numpys_stable_one_on_any_number_of_threads(limit, chosen, monkeypatch):
    monkeypatch.setattr(threads, "THREADS", 3)
    monkeypatch.setattr(threads, "MIN_SPAN_LENGTH", 10)
    rng = np.random.default_rng(0)
    keys = rng.integers(0, limit, 1000, np.int32)
    rows = None if chosen is None else rng.permutation(1000)[:chosen].astype(np.int32)
    ordered, starts = sort_by_key(keys, limit, rows)
    given = np.arange(1000) if rows is None else rows
    assert np.array_equal(ordered, given[np.argsort(keys[given], kind="stable")])
    assert np.array_equal(starts, np.searchsorted(keys[ordered], np.arange(limit + 1)))
