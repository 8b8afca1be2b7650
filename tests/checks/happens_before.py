"""OpenCL's happens-before, slowly: a vector clock a work-item, and every access of every byte.

It is lenient just where the detector says that it is.
"""

from collections import defaultdict
from typing import NamedTuple

from spirvm.lanes.events import Observer

DEVICE, GROUP, SUB_GROUP, ITEM = 1, 2, 3, 4
LOCAL, GLOBAL = MEMORIES = 0x100, 0x200
ACQUIRE, RELEASE, ACQUIRE_RELEASE, SEQUENTIAL = 2, 4, 8, 16


class Touch(NamedTuple):
    item: int
    time: int
    writes: bool
    scope: int  # ITEM if it is no atomic
    position: int


class Release(NamedTuple):
    item: int
    scope: int
    known: dict  # by memory


class Model(Observer):
    def __init__(self, launch):
        super().__init__(launch)
        self.time = 0
        self.known = {memory: defaultdict(dict) for memory in MEMORIES}
        self.sequences, self.heads = defaultdict(list), defaultdict(list)
        self.fenced, self.seen = defaultdict(list), defaultdict(list)
        self.history = defaultdict(list)
        self.races = set()  # of (variable, earlier item, its instruction, later item, its own)
        self.handed_over = set()  # the variables with a conflict that only a release orders
        self.barriers_only = {memory: defaultdict(dict) for memory in MEMORIES}

    def shared(self, a, b):
        grid = self.launch.grid
        (group_a, at_a), (group_b, at_b) = divmod(a, grid.group_size), divmod(b, grid.group_size)
        if group_a != group_b:
            return DEVICE
        if at_a // grid.sub_group_size != at_b // grid.sub_group_size:
            return GROUP
        return ITEM if a == b else SUB_GROUP

    def knowledge(self, clocks, item):
        return clocks[item] | {item: self.time}

    def release(self, item, scope, memories):
        known = {m: self.knowledge(self.known[m], item) for m in MEMORIES if m & memories}
        return Release(item, scope, known)

    def acquire(self, item, scope, memories, releases):
        for release in releases:
            if self.shared(item, release.item) >= max(scope, release.scope):
                for memory, known in release.known.items():
                    if memory & memories:
                        join(self.known[memory][item], known)

    def fence(self, items, scope, semantics, memories):
        for item in items:
            if semantics & (ACQUIRE | ACQUIRE_RELEASE | SEQUENTIAL):
                self.acquire(item, scope, memories, self.seen[item])
            if semantics & (RELEASE | ACQUIRE_RELEASE | SEQUENTIAL):
                self.fenced[item].append(self.release(item, scope, memories))

    def on_barrier(self, barrier):
        items, (scope, semantics) = barrier.lanes.items.tolist(), barrier.ordering
        memories = semantics & (LOCAL | GLOBAL)
        if barrier.execution == ITEM:
            both = memories and semantics & SEQUENTIAL
            self.fence(items, scope, semantics, LOCAL | GLOBAL if both else memories)
            return
        self.fence(items, scope, ACQUIRE, memories)
        for clocks in (c[m] for c in (self.known, self.barriers_only) for m in c if m & memories):
            before = {item: self.knowledge(clocks, item) for item in items}
            for item in items:
                for other in items:
                    if self.shared(item, other) >= max(scope, barrier.execution):
                        join(clocks[item], before[other])
        self.fence(items, scope, RELEASE, memories)

    def atomic(self, access, item, place, memory):
        scope, semantics = access.atomic
        memories = LOCAL | GLOBAL if semantics & SEQUENTIAL else memory
        if access.action != "write":
            self.seen[item] += self.sequences[place]
            if semantics & (ACQUIRE | ACQUIRE_RELEASE | SEQUENTIAL):
                self.acquire(item, scope, memories, self.sequences[place])
        else:
            self.sequences[place] = [*self.heads[item, place]]
        if access.action != "read":
            self.sequences[place] += self.fenced[item]
            if semantics & (RELEASE | ACQUIRE_RELEASE | SEQUENTIAL):
                self.heads[item, place].append(self.release(item, scope, memories))
                self.sequences[place].append(self.heads[item, place][-1])

    def on_access(self, access):
        region, lanes = access.region, access.region.lanes
        name, memory = region.allocation.name, LOCAL if region.allocation.owned else GLOBAL
        scope = access.atomic.scope if access.atomic else ITEM
        if scope == GROUP and access.node.op not in ("OpAtomicLoad", "OpAtomicStore"):
            scope = DEVICE
        for lane in range(lanes.count) if lanes.order is None else lanes.order.tolist():
            self.time += 1
            item, offset = int(lanes.items[lane]), region.offset(lane)
            owner = item // self.launch.grid.group_size if memory == LOCAL else None
            if access.atomic:
                self.atomic(access, item, (name, owner, offset), memory)
            touch = Touch(item, self.time, access.action != "read", scope, access.node.index)
            for byte in range(offset, offset + access.size):
                self.touch((name, owner, byte), touch, memory)

    def touch(self, byte, new, memory):
        history = self.history[byte]
        for old in history:
            shared = self.shared(old.item, new.item)
            if not (old.writes or new.writes) or shared >= max(old.scope, new.scope):
                continue
            if old.time > self.known[memory][new.item].get(old.item, 0):
                self.races.add((byte[0], old.item, old.position, new.item, new.position))
            elif old.time > self.barriers_only[memory][new.item].get(old.item, 0):
                self.handed_over.add(byte[0])
        history.append(new)


def join(clock, other):
    for item, time in other.items():
        clock[item] = max(clock.get(item, 0), time)
