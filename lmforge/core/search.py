"""Binary search, for kernels."""

import numpy as np

from lmforge.core.arrays import Int32s, Int64s
from lmforge.core.jit import inner_loop


@inner_loop
def find_sorted(values: Int32s | Int64s, low: int, high: int, wanted: int) -> int:
    """Return the index of a value in the sorted range from `low` up to `high`, or -1.

    This search has no branch to mispredict, and a kernel with `np.searchsorted` would load SciPy.
    """
    place = np.int64(low)
    size = np.int64(high - low)
    while size > 1:
        half = size >> 1
        place += half * (values[np.uint64(place + half)] <= wanted)
        size -= half
    return int(place) if size and values[place] == wanted else -1
