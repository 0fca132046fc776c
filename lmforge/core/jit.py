"""Helpers for kernels that rest on Numba's private interfaces, all in one file."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from llvmlite import ir
from numba import types
from numba.core.cgutils import int32_t, voidptr_t
from numba.extending import intrinsic, register_jitable

AHEAD = 96  # iterations: enough to cover the time that memory takes to answer

P = ParamSpec("P")
R = TypeVar("R")


def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """In a kernel, start to load array[index] into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [voidptr_t], shape)
        for_reading, all_caches, as_data = int32_t(0), int32_t(3), int32_t(1)
        builder.call(hint, [address, for_reading, all_caches, as_data])
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


prefetch = intrinsic(_prefetch)


def inner_loop(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a kernel's helper without reference counting. The helper must allocate nothing.

    Counting the dozen arrays of a lattice and a graph at each call costs more than the search.
    """
    return cast(Callable[P, R], register_jitable(_nrt=False, error_model="numpy")(function))
