"""Fibonacci hashing: multiply a key by 2**64 over the golden ratio, and keep the top bits.

The product wraps around at 64 bits. Its top bits spread any arithmetic run of keys evenly, so they
can pick a slot, a shard or a fraction. Shards and samples depend on these values: changing them
changes which rows a build holds out.
"""

import numpy as np
from numpy.typing import NDArray

from lmforge.core.arrays import Float64s, Int64s

GOLDEN = 0x9E3779B97F4A7C15
SIGNED_GOLDEN = GOLDEN - (1 << 64)  # the same bits, for kernels, whose integers are signed


def scramble(keys: NDArray[np.integer]) -> NDArray[np.uint64]:
    """Return a 64-bit hash of each key. Only its top bits are well mixed."""
    return keys.astype(np.uint64) * np.uint64(GOLDEN)


def hash_to_fractions(keys: Int64s) -> Float64s:
    """Return a number in [0, 1) for each key, which stands in for a random draw."""
    precision = 53  # the bits of a float64's mantissa
    return (scramble(keys) >> np.uint64(64 - precision)) / 2.0**precision
