"""Branches, switches, phis and calls."""

from math import isqrt

import pytest

from cts_subset.harness import Expectations
from cts_subset.harness import types as t
from cts_subset.harness.types import boolean, u32, u64


@pytest.fixture(params=["per-lane", "id", "uniform", "one work-item"])
def case(request):
    """A kernel, a number below 40 that steers it, and that number for each work-item."""
    e = Expectations(size=1 if request.param == "one work-item" else 40)
    if request.param == "id":
        return e, e.id, range(40)
    if request.param == "uniform":
        return e, e.uniform(u32, 7), [7] * 40
    numbers = [(i * 7 + 27) % 40 for i in range(e.items)]
    return e, e.each(u32, numbers), numbers


def test_a_selection_with_phis_of_many_types(device, case):
    e, n, host = case
    k, (odd, even, merge) = e.k, e.k.labels(3)
    cells, small = k.array("Function", u32, 2, [10, 20]), n < 9
    is_odd = (n & 1).eq(1)
    k.do("SelectionMerge", merge, "DontFlatten")
    k.do("BranchConditional", is_odd, odd, even, 3, 1)
    k.begin(odd)
    left = n * 3, small, k.at(cells, 1), k.const(t.f32.times(2), [1.0, 2.0])
    k.jump(merge)
    k.begin(even)
    right = n >> 1, k.const(boolean, True), cells, k.const(t.f32.times(2), None)
    k.begin(merge)
    number, flag, pointer, vector = (
        k.op("Phi", a.type, a, odd, b, even) for a, b in zip(left, right, strict=True)
    )
    e.expect("number", number, lambda i: host[i] * 3 if host[i] & 1 else host[i] >> 1)
    e.expect("bool", flag, lambda i: host[i] < 9 or not host[i] & 1)
    e.expect("pointer", k.load(pointer), lambda i: 20 if host[i] & 1 else 10)
    e.expect("vector", vector, lambda i: [1.0, 2.0] if host[i] & 1 else [0.0, 0.0])
    e.check(device)


def test_the_phis_of_a_loop_change_at_once(device, case):
    e, n, host = case
    k = e.k
    entry, (head, body, done) = k.block, k.labels(3)
    a, b, following = (e.module.fresh(u32) for _ in range(3))
    k.begin(head)
    k.op("Phi", u32, k.const(u32, 1), entry, b, body, id=a)
    k.op("Phi", u32, k.const(u32, 2), entry, a, body, id=b)
    count = k.op("Phi", u32, k.const(u32, 0), entry, following, body)
    more = count < n
    k.do("LoopMerge", done, body, "DontUnroll")
    k.do("BranchConditional", more, body, done)
    k.begin(body)
    k.op("IAdd", u32, count, k.const(u32, 1), id=following)
    k.jump(head)
    k.begin(done)
    e.expect("swapped", a * 10 + b, lambda i: 21 if host[i] % 2 else 12)
    e.expect("count", count, host.__getitem__)
    e.check(device)


@pytest.mark.parametrize("type", [t.u8, u32, u64], ids=repr)
def test_switch(device, case, type):
    e, n, host = case
    k, (first, second, default, done) = e.k, e.k.labels(4)
    result, shift = k.variable(u32, k.const(u32, 0)), type.width - 3
    selector = k.cast(type, n % 6) << shift
    targets = {0: first, 1: first, 3: second, 5: done}
    k.do("Switch", selector, default, *(x for v, to in targets.items() for x in (v << shift, to)))
    k.begin(first)
    k.store(result, 100)
    k.begin(second)  # the first falls through
    k.store(result, k.load(result) + 10)
    k.jump(done)
    k.begin(default)
    k.store(result, 7)
    k.begin(done)
    e.expect("result", k.load(result), lambda i: (110, 110, 7, 10, 7, 0)[host[i] % 6])
    e.check(device)


def test_a_loop_with_two_entries(device, case):
    e, n, host = case
    k, (add, double, done) = e.k, e.k.labels(3)
    x = k.variable(u32)
    k.store(x, n)
    k.do("BranchConditional", (n & 1).eq(1), add, double)
    k.begin(add)
    k.store(x, k.load(x) + 3)
    k.do("BranchConditional", k.load(x) > 90, done, double)
    k.begin(double)
    k.store(x, k.load(x) * 2)
    k.do("BranchConditional", k.load(x) > 150, done, add)
    k.begin(done)

    def want(item):
        x, adding = host[item], host[item] & 1
        while (x := x + 3 if adding else x * 2) <= (90 if adding else 150):
            adding = not adding
        return x

    e.expect("x", k.load(x), want)
    e.check(device)


def test_returning_early_and_never_reaching_unreachable(device, case):
    e, n, host = case
    k = e.k
    with k.when(n > 1000):
        k.do("Unreachable")
    with k.when((n % 4).eq(0)):
        k.do("Return")
    # A lane that has left must not divide by zero.
    quotient = k.const(u32, 60) // (n % 4)
    e.expect("quotient", quotient, lambda i: 60 // (host[i] % 4) if host[i] % 4 else None)
    e.check(device)


@pytest.mark.parametrize("control", ["None", "Inline", "DontInline|Pure"])
def test_calls(device, case, control):
    e, n, host = case
    k, root = e.k, e.module.function(u32, u32, control=control)
    with root.loop(100) as guess, root.when(guess * guess > root.parameters[0]):
        root.do("ReturnValue", guess - 1)
    root.do("Unreachable")
    accumulate = e.module.function(t.void, t.private(u32), u32)
    total, x = accumulate.parameters
    accumulate.store(total, accumulate.load(total) + accumulate.call(root, x))
    total = k.variable(u32, k.const(u32, 0))
    k.call(accumulate, total, k.load(total) + n)
    with k.when(n > 5):
        k.call(accumulate, total, n * 50)
    e.expect("roots", k.load(total), lambda i: isqrt(host[i]) + isqrt(50 * host[i]) * (host[i] > 5))
    e.check(device)


def test_a_variable_is_initialised_on_every_call(device):
    e = Expectations()
    k, f = e.k, e.module.function(u32, u32)
    cells = f.array("Function", u32, 2, [5, 6])
    f.store(cells, f.parameters[0], f.load(cells, f.parameters[0]) + 10)
    f.do("ReturnValue", f.load(cells, 0) + f.load(cells, 1))
    total = k.variable(u32, k.const(u32, 0))
    with k.loop(3) as step:
        k.store(total, k.load(total) + k.call(f, (step + e.id) & 1))
    e.expect("total", k.load(total), 63)
    e.check(device)


def test_structures_by_value_and_as_results(device):
    e = Expectations()
    k, pair = e.k, t.Struct(u32, u32)
    f = e.module.function(t.void, t.private(pair), t.private(pair))
    result, argument = f.parameters
    e.module.decorate(result, "FuncParamAttr", "Sret")
    e.module.decorate(argument, "FuncParamAttr", "ByVal")
    f.store(argument, 0, 0, f.load(argument, 0, 0) + f.load(argument, 0, 1))
    f.store(result, f.load(argument))
    mine, returned = k.variable(pair), k.variable(pair)
    k.store(mine, k.op("CompositeConstruct", pair, e.id, k.const(u32, 5)))
    k.call(f, returned, mine)
    e.expect("returned", k.load(returned, 0, 0), lambda i: i + 5)
    e.expect("the caller's", k.load(mine, 0, 0), lambda i: i)
    e.check(device)


def test_expect_and_assume(device, case):
    e, n, host = case
    e.module.capabilities.add("ExpectAssumeKHR")
    e.k.do("AssumeTrueKHR", n < 40)
    for type, value, want in ((u32, n, host.__getitem__), (boolean, n < 9, lambda i: host[i] < 9)):
        e.expect("ExpectKHR", e.k.op("ExpectKHR", type, value, e.k.const(type, 1)), want)
    e.check(device)
