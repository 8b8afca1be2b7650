"""Atomic loads, stores, flags and fences, in the protocols that they are for."""

import math

import numpy as np
import pytest

from cts_subset.harness import Expectations, Module
from cts_subset.harness import types as t
from cts_subset.harness.builder import ACQUIRE, DEVICE, GLOBAL_MEMORY, RELAXED, RELEASE, SEQ_CST
from cts_subset.harness.types import Constant, u32

PLAIN, TAKE, GIVE, TOTAL = (
    Constant(u32, order and order | GLOBAL_MEMORY) for order in (RELAXED, ACQUIRE, RELEASE, SEQ_CST)
)
ORDERING = ("__opencl_c_atomic_order_acq_rel", "__opencl_c_atomic_scope_device")


def spin_until(k, condition):
    again, done = k.labels(2)
    k.begin(again)
    k.do("BranchConditional", condition(), done, again)
    k.begin(done)


@pytest.mark.parametrize("type", [u32, t.u64, t.f32, t.f64], ids=repr)
def test_load_and_store(device, type):
    device.require("__opencl_c_atomic_order_seq_cst", *ORDERING)
    e = Expectations(*["Int64Atomics"] * (type.width == 64))
    k, cells = e.k, np.arange(e.items + 1, dtype=type.dtype)
    memory = e.buffer(type, cells)
    own, shared = k.at(memory, e.id), k.at(memory, e.items)
    e.expect("initial", k.op("AtomicLoad", type, own, DEVICE, PLAIN), lambda i: i)
    value = e.each(type, range(100, 140))
    k.do("AtomicStore", own, DEVICE, TOTAL, value)
    e.expect("stored", k.op("AtomicLoad", type, own, DEVICE, TOTAL), lambda i: 100 + i)
    k.do("AtomicStore", shared, DEVICE, PLAIN, value)
    e.check(device)
    assert cells[:-1].tolist() == list(range(100, 140))
    assert cells[-1] in range(100, 140)


def test_one_work_item_wins_a_flag(device):
    e = Expectations(size=96)
    flag = e.k.at(e.buffer(u32, np.zeros(3, np.uint32)), e.id % 3)
    was_set = e.expect("was set", e.k.op("AtomicFlagTestAndSet", t.boolean, flag, DEVICE, PLAIN))
    e.check(device, 32)
    assert [was_set.got[n::3].count(0) for n in range(3)] == [1, 1, 1]


@pytest.mark.parametrize("opcode", ["AtomicCompareExchange", "AtomicCompareExchangeWeak"])
def test_a_compare_exchange_loop(device, opcode):
    # The weak form left SPIR-V in 1.4.
    e = Expectations(size=96, module=Module(version="1.2"))
    k, product = e.k, np.ones(1, np.uint32)
    cell = e.buffer(u32, product)

    def attempt():
        old = k.op("AtomicLoad", u32, cell, DEVICE, PLAIN)
        return k.op(opcode, u32, cell, DEVICE, PLAIN, PLAIN, old * (e.id * 2 + 3), old).eq(old)

    spin_until(k, attempt)
    e.check(device, 48)
    assert product[0] == u32.wrap(math.prod(range(3, 195, 2)))


@pytest.mark.parametrize("with_flag", [True, False], ids=["flag", "compare-exchange"])
def test_a_spin_lock_between_sub_groups(device, with_flag):
    device.require(*ORDERING)
    device.skip_unless(device.info("SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS"), "forward progress")
    e = Expectations("Groups", size=256)
    k, memory = e.k, np.zeros(2, np.uint32)
    lock = e.buffer(u32, memory)
    zero, one = k.const(u32, 0), k.const(u32, 1)

    def acquire():
        if with_flag:
            held = k.op("AtomicFlagTestAndSet", t.boolean, lock, DEVICE, TAKE)
            return k.op("LogicalNot", t.boolean, held)
        return k.op("AtomicCompareExchange", u32, lock, DEVICE, TAKE, PLAIN, one, zero).eq(0)

    leads = k.builtin("SubgroupLocalInvocationId").eq(0)
    leaders = e.expect("leads", leads)
    with k.when(leads), k.loop(3):
        spin_until(k, acquire)
        k.store(lock, 1, k.load(lock, 1) + 1)
        if with_flag:
            k.do("AtomicFlagClear", lock, DEVICE, GIVE)
        else:
            k.do("AtomicStore", lock, DEVICE, GIVE, zero)
    e.check(device, 128)
    assert memory[1] == 3 * sum(leaders.got) > 0


@pytest.mark.parametrize("fenced", [False, True], ids=["release and acquire", "fences"])
def test_a_work_group_waits_for_the_one_before(device, fenced):
    device.require(*ORDERING)
    groups = 12
    e = Expectations(size=groups * 8)
    k, sums = e.k, np.zeros(groups + 1, np.uint32)
    ready = e.buffer(u32, np.array([1] + [0] * groups, np.uint32))
    totals, tickets = e.buffer(u32, sums), e.buffer(u32, np.zeros(1, np.uint32))
    take, give = (PLAIN, PLAIN) if fenced else (TAKE, GIVE)
    with k.when(k.local_id().eq(0)):
        # Tickets number the groups in the order in which they start.
        turn = k.op("AtomicIIncrement", u32, tickets, DEVICE, PLAIN)
        spin_until(k, lambda: k.op("AtomicLoad", u32, k.at(ready, turn), DEVICE, take).eq(1))
        if fenced:
            k.do("MemoryBarrier", DEVICE, TAKE)
        k.store(totals, turn + 1, k.load(totals, turn) + turn * turn)
        if fenced:
            k.do("MemoryBarrier", DEVICE, GIVE)
        k.do("AtomicStore", k.at(ready, turn + 1), DEVICE, give, k.const(u32, 1))
    e.check(device, 8)
    assert sums.tolist() == [sum(n * n for n in range(end)) for end in range(groups + 1)]
