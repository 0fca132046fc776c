"""Array types, and `kernel`, the decorator for hot loops.

Kernels check no bounds. They write many indices as `np.uint32(i)` or `np.uint64(i)`, because Numba
tests each signed index for Python's negative indexing. An unsigned index needs no such test, which
saves a branch in the innermost loop. The cast therefore also says that the index is never negative.
"""

from collections.abc import Callable
from contextlib import suppress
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
    """Compile a function with Numba, once on each machine.

    A kernel releases the GIL, so threads can share its work, and divides by zero as NumPy does.
    """
    # Numba is slow to import, and many commands run no kernel.
    import numba

    from lmforge.core.jit import enable_cache

    compiled = numba.njit(function, nogil=True, error_model="numpy")
    try:
        enable_cache(compiled)
    except RuntimeError:  # Numba can write neither beside the source nor in the user's home
        with suppress(OSError, RuntimeError):
            numba.config.CACHE_DIR = str(open_cache_folder("kernels"))
            enable_cache(compiled)
    return cast(Callable[P, R], compiled)
