"""Everything that rests on Numba's private interfaces, so that an upgrade can break only this file.

- `prefetch`: a cache hint, written in LLVM's own instructions.
- `inner_loop`: a kernel's helper without reference counting.
- `enable_cache`: a compile cache that notices edits in other files, and loads without the compiler.

The decorator `kernel` is in `core.arrays`, which can be imported without Numba.
"""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.caching import FunctionCache
from numba.core.cgutils import int32_t, voidptr_t
from numba.core.runtime import rtsys
from numba.cpython import hashing  # noqa: F401  # defines symbols that compiled code may link to
from numba.extending import intrinsic, register_jitable

AHEAD = 96  # how many iterations early to prefetch: enough to cover the latency of memory

P = ParamSpec("P")
R = TypeVar("R")


def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """In a kernel, start to load array[index] into the processor's cache. Any index is safe."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [voidptr_t], signature)
        for_reading = int32_t(0)
        in_all_caches = int32_t(3)
        as_data = int32_t(1)
        builder.call(hint, [address, for_reading, in_all_caches, as_data])
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


prefetch = intrinsic(_prefetch)


def inner_loop(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a kernel's helper without reference counting. The helper must allocate nothing.

    Counting references to the dozen arrays of a lattice and a graph, at each call, would cost more
    than the search itself.
    """
    return cast(Callable[P, R], register_jitable(_nrt=False, error_model="numpy")(function))


def enable_cache(dispatcher: Any) -> None:
    """Keep a compiled function on disk, until it or anything that was compiled into it changes.

    Numba's own `cache=True` watches only the function's file. But callees and global constants are
    compiled in too, so an edit to one in another file would leave the old machine code running.

    Raises:
        RuntimeError: Numba has nowhere to write.
    """
    dispatcher._cache = _DependencyCache(dispatcher.py_func)


class _DependencyCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, with a digest of the function's dependencies in each entry's key."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, which takes a third of a second.
        # Machine code needs only the runtime, and a miss sets the compiler up by itself.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        digest = hashlib.sha256()
        for dependency in _list_dependencies(self._py_func, set()):
            digest.update(dependency)
        return *super()._index_key(signature, codegen), digest.hexdigest()


def _list_dependencies(function: Any, visited: set[Any]) -> Iterator[bytes]:
    """Yield the constants that a function reads and the files of its callees, and then theirs."""
    visited.add(function)
    for name in _list_names(function.__code__):
        value = function.__globals__.get(name)
        value = getattr(value, "__wrapped__", value)  # the Python function of a compiled one
        if isinstance(value, FunctionType) and value not in visited:
            yield Path(value.__code__.co_filename).read_bytes()
            yield from _list_dependencies(value, visited)
        elif isinstance(value, np.ndarray):
            yield value.tobytes()
        elif isinstance(value, int | float | bytes | tuple | np.generic):
            yield f"{name}={value!r}".encode()


def _list_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names that code uses, with those of its inner functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_names(constant)
