"""Loading is linear in a module's size. Python's calls are counted, as times are not steady."""

import cProfile
import pstats
import tracemalloc

import numpy as np
import pytest

import spirvm
from benchmarks.large_modules import SHAPES, lasting, module, repeated
from spirvm.binary import parse
from spirvm.diagnostics import limits
from spirvm.ir.decode import functions
from spirvm.ir.module import Module
from tests.support import assemble

CALLEE = """%type = OpTypeFunction %void %global
%f = OpFunction %void None %type
%a = OpFunctionParameter %global
%e = OpLabel
%v = OpLoad %u32 %a
%w = OpIAdd %u32 %v %one
OpStore %a %w
OpReturn
OpFunctionEnd"""


def restricted(count):
    body = repeated("%r{i} = OpFunctionCall %void %f %p", count) + "\n%y = OpLoad %u32 %p"
    decoration = "OpDecorate %a FuncParamAttr NoAlias\n"
    return module(body, "%y", CALLEE).replace("%void =", f"{decoration}%void =")


def launch(data, count):
    x = np.zeros(1, np.uint32)
    spirvm.load(data).run("k", x, global_size=1, engine="interpreter")
    assert x[0] == count


def calls(shape, count):
    with cProfile.Profile() as profile:
        launch(assemble(shape(count)), count)
    return pstats.Stats(profile).total_calls


@pytest.fixture(autouse=True)
def _no_verifier(monkeypatch):
    monkeypatch.setattr(Module, "after_pass", lambda *_: None)


@pytest.mark.parametrize("shape", [*SHAPES.values(), restricted])
def test_each_further_step_costs_the_same(shape):
    launch(assemble(shape(1)), 1)
    small, middle, large = (calls(shape, count) for count in (20, 40, 60))
    assert large - middle < 1.05 * (middle - small)


def test_values_that_live_long_take_memory_once():
    def peak(count):
        data = assemble(lasting(count))
        tracemalloc.start()
        try:
            spirvm.load(data)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(200) < 4.5 * peak(50)


def test_a_function_that_is_too_large_is_refused_before_it_is_decoded(monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION", limits.EXPANSION._replace(most=50))
    launch(assemble(SHAPES["straight"](5).replace("OpReturn", "OpNop\n" * 50 + "OpReturn")), 5)
    monkeypatch.delattr(functions, "_Decoder")
    with pytest.raises(spirvm.LimitReached, match="with all calls expanded"):
        spirvm.load(assemble(SHAPES["straight"](50)))


def test_instructions_of_one_form_keep_their_own_constants_and_findings():
    body = """%a = OpShiftLeftLogical %u32 %x0 %one
%b = OpShiftLeftLogical %u32 %a %thirty
%c = OpIAdd %u32 %x0 %one
%d = OpIAdd %u32 %c %thirty
%e = OpUDiv %u32 %d %x0
%none = OpISub %u32 %x0 %x0
%bad = OpUDiv %u32 %d %none
%sum = OpIAdd %u32 %b %e"""
    x = np.array([1], np.uint32)
    data = assemble(module(body, "%sum", "%thirty = OpConstant %u32 30"))
    divisions = [i.result_id for i in parse(data).instructions if i.op == "OpUDiv"]
    [finding] = spirvm.load(data).run("k", x, global_size=1, allow="division-by-zero").findings
    assert x[0] == 2**31 + 32 and finding.steps[0].site.instruction == f"%{divisions[1]} = OpUDiv"
