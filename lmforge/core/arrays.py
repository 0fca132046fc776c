"""Array types, and the decorator for hot loops."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import ParamSpec, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from lmforge.core.cache import open_cache_folder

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

    compile_ = partial(numba.njit, function, nogil=True, error_model="numpy")
    # Numba raises RuntimeError if it can write neither beside the source nor in the user's home.
    with suppress(RuntimeError):
        return cast(Callable[P, R], compile_(cache=True))
    with suppress(OSError, RuntimeError):
        numba.config.CACHE_DIR = str(open_cache_folder("kernels"))
        return cast(Callable[P, R], compile_(cache=True))
    return cast(Callable[P, R], compile_())
