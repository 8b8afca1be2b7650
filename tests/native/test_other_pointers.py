"""An argument that a kernel only reads by its name may be written through another pointer."""

import numpy as np
import pytest

from spirvm import cl
from spirvm.engine import choice
from tests.runtime.test_host_mistakes import Host, run_unseen
from tests.support import compile_cl

WAYS = {
    "member": "typedef struct { global int *p; } Way; \n#define P (way.p)",
    "integer": "typedef ulong Way; \n#define P ((global int *)way)",
}
ENGINES = ["interpreter", "native"]


def launch(host, way, body):
    source = f"""{WAYS[way]}
    kernel void k(global int *x, Way way) {{ int i = get_global_id(0); {body} }}"""
    cl.clBuildProgram(built := cl.clCreateProgramWithIL(host.context, compile_cl(source)))
    (memory := host.usm().view("i4"))[:] = 1
    cl.clSetKernelArgMemPointerINTEL(kernel := cl.clCreateKernel(built, "k"), 0, memory)
    cl.clSetKernelArg(kernel, 1, np.uint64(memory.ctypes.data))
    run_unseen(cl.clEnqueueNDRangeKernel(host.a, kernel, None, 2, 2))
    return memory


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("index", "kinds"), [("0", ["data-race"]), ("i", [])])
def test_its_races_are_found(engine, way, index, kinds):
    launch(host := Host(engine=engine), way, f"P[{index}] = x[8] + i;")
    assert host.kinds() == kinds


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("start", "kinds"), [(0, ["unordered-commands"]), (8, [])])
def test_its_writes_are_compared_with_other_commands(engine, way, start, kinds):
    memory = launch(host := Host(engine=engine), way, "P[i] = x[8];")
    cl.clEnqueueMemcpyINTEL(host.b, False, np.zeros(1, "i4"), memory[start:], 4)
    assert host.kinds() == kinds


@pytest.mark.parametrize("way", WAYS)
def test_it_is_put_back_before_a_launch_begins_again(way, monkeypatch):
    for name in "_LONG_SECONDS", "_COMPILE_SECONDS", "_NODE_SECONDS", "_BLOCK_SECONDS":
        monkeypatch.setattr(choice, name, 1e-5)
    loop = "uint s = 1; for (int n = 0; n < 500000; n++) s = s * 3 + (s >> 5); P[20 + i] = s;"
    memory = launch(host := Host(engine="auto"), way, f"P[i] += x[8]; {loop}")
    assert host.kinds() == [] and memory[:2].tolist() == [2, 2]
