"""A test of each private interface of Numba's that lmforge rests on."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from lmforge.core.jit import inner_loop, prefetch

CALLER = """
from callee import OFFSET, helper, scale
from lmforge.core.arrays import kernel

@kernel
def compute(number):
    return scale(number) + helper() + OFFSET

print(compute(1), "cached" if compute.stats.cache_hits else "compiled")
"""
CALLEE = """
from constants import OFFSET
from lmforge.core.arrays import kernel
from lmforge.core.jit import inner_loop

@kernel
def scale(number):
    return 100 * number

@inner_loop
def helper():
    return 10
"""


def test_prefetch_is_a_cache_hint_that_is_safe_at_any_index():
    @numba.njit
    def first(values):
        prefetch(values, 1 << 40)
        prefetch(values, -(1 << 40))
        return values[0]

    assert first(np.array([7])) == 7
    assert "llvm.prefetch" in first.inspect_llvm(first.signatures[0])


def test_an_inner_loop_runs_without_numbas_memory_runtime():
    @inner_loop
    def total(values):
        return values[0] + values[1]

    @inner_loop
    def allocate():
        return np.empty(3)

    assert numba.njit(lambda values: total(values))(np.array([2, 3])) == 5
    with pytest.raises(Exception, match="NRT required but not enabled"):
        numba.njit(lambda: allocate())()


def test_a_kernel_is_cached_until_a_callee_or_constant_in_another_file_changes(tmp_path):
    def run(**files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(text)
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, tmp_path / "caller.py"]
        return subprocess.check_output(command, env=environment, text=True).strip()

    assert run(caller=CALLER, callee=CALLEE, constants="OFFSET = 1") == "111 compiled"
    assert run() == "111 cached"
    assert run(constants="OFFSET = 2") == "112 compiled"
    assert run(callee=CALLEE.replace("10", "20")) == "222 compiled"
