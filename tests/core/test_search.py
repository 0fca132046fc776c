"""Binary search, against a list's own."""

import numpy as np

from lmforge.core.arrays import kernel
from lmforge.core.search import find_sorted


@kernel
def find_in_kernel(values, low, high, wanted):
    return find_sorted(values, low, high, wanted)


def test_a_value_is_found_only_within_its_range():
    values = np.sort(np.random.default_rng(0).choice(30, 13, replace=False))
    listed = values.tolist()
    for high in range(len(listed) + 1):
        for low in range(high + 1):
            for wanted in range(-1, 31):
                expected = listed.index(wanted) if wanted in listed[low:high] else -1
                assert find_in_kernel(values, low, high, wanted) == expected
