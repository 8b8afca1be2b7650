"""The benchmarks' kernels, at small sizes, from each producer and with all checks on."""

from functools import cache

import numpy as np
import pytest

import spirvm
from benchmarks.launch import SUITES, makers_of, source_of
from tests.support import compile_cl

# Arguments for each workload's maker. Most give more than one work-group.
SMALL = {
    "saxpy": [1024],
    "gemm_naive": [32],
    "gemm_tiled": [32],
    "gemm_register": [64],
    "block_sum": [1024],
    "mandelbrot": [32, 40],
    "histogram": [4096],
    "waves": [1024],
    "spmv": [128],
    "nbody": [128],
    "scramble": [128, 20],
    "serial": [300],
    "bitonic_sort": [512],
    "insertion_sort": [128],
    "binary_search": [512],
    "find_word": [128],
    "blur": [32],
    "heat": [16],
    "bounce": [128, 20],
    "pendulum": [128, 20],
    "contend": [512],
    "collatz": [128],
    "find_root": [512],
    "shuffle_table": [4, 300],
    "scatter": [1024],
    "scan_in_place": [512],
    "sub_group_sums": [512],
    "linear_blur": [32],
}


@cache
def program(suite, producer, level):
    return spirvm.load(compile_cl(source_of(suite).read_text(), producer, level))


@pytest.mark.parametrize(("suite", "name"), [(s, name) for s in SUITES for name in makers_of(s)])
def test_a_workload_gives_numpys_answer_and_no_finding(suite, name, producer, level):
    launch = makers_of(suite)[name](*SMALL[name])
    args = [spirvm.Local(arg) if isinstance(arg, int) else arg for arg in launch.args]
    assert not launch.is_right(np.asarray(args[launch.output]))
    sizes = {"global_size": launch.global_size, "local_size": launch.local_size}
    program(suite, producer, level).run(name, *args, **sizes, timeout=120)
    assert launch.is_right(args[launch.output])
