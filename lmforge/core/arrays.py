"""Array types, and the decorator for hot loops."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Float32s = NDArray[np.float32]
Float64s = NDArray[np.float64]

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile with Numba, once per machine. Kernels release the GIL, so threads can share work."""
    import numba  # slow to import, and many commands run no kernel

    return cast(Callable[P, R], numba.njit(cache=True, nogil=True, error_model="numpy")(function))
