"""Random kernels of guarded accesses, barriers, fences and atomics, as SPIR-V assembly."""

from itertools import count
from random import Random

from tests.checks.happens_before import (
    ACQUIRE,
    ACQUIRE_RELEASE,
    DEVICE,
    GLOBAL,
    GROUP,
    LOCAL,
    RELEASE,
    SEQUENTIAL,
    SUB_GROUP,
)

GROUP_SIZE, SUB_GROUP_SIZE, ITEMS = 4, 2, 12
GLOBALS, LOCALS = ["g0", "g1", "g2", "g3", "gflags"], ["l0", "l1", "lflags"]
BYTES = 1024
_TYPES = {1: "u8", 2: "u16", 4: "u32", 8: "u64"}
_SPACES = {"g": "CrossWorkgroup", "l": "Workgroup"}


class _Writer:
    def __init__(self, name, random):
        self.random, self.ids = random, (f"%{name}_{n}" for n in count())
        self.lines = [f"%{name} = OpFunction %void None %signature"]
        self.buffers = {b: self.emit(f"OpFunctionParameter %{b[0]}_u8") for b in GLOBALS + LOCALS}
        self.emit("OpLabel")
        self.gid = self.emit(f"OpCompositeExtract %u64 {self.emit('OpLoad %ids %global_id')} 0")
        self.lid = self.emit(f"OpCompositeExtract %u64 {self.emit('OpLoad %ids %local_id')} 0")
        self.group = self.compute("UDiv", self.gid, GROUP_SIZE)
        self.sub_group = self.compute("UDiv", self.gid, SUB_GROUP_SIZE)

    def emit(self, text):
        name = next(self.ids)
        self.lines.append(f"{name} = {text}")
        return name

    def compute(self, op, value, number, of="u64"):
        return self.emit(f"Op{op} %{of} {value} %long{number}")

    def when(self, guard, action, *arguments):
        if guard is None:
            action(*arguments)
            return
        then, after = next(self.ids), next(self.ids)
        self.lines += [f"OpBranchConditional {self.compute(*guard, 'bool')} {then} {after}"]
        self.lines += [f"{then} = OpLabel"]
        action(*arguments)
        self.lines += [f"OpBranch {after}", f"{after} = OpLabel"]

    def pointer(self, buffer, index, width):
        of = f"%{buffer[0]}_{_TYPES[width]}"
        base = self.buffers[buffer]
        base = base if width == 1 else self.emit(f"OpBitcast {of} {base}")
        return self.emit(f"OpInBoundsPtrAccessChain {of} {base} {index}")

    def plain(self, buffer, index, width, writes):
        pointer, of = self.pointer(buffer, index, width), _TYPES[width]
        if writes:
            self.lines.append(f"OpStore {pointer} %zero_{of}")
        else:
            self.emit(f"OpLoad %{of} {pointer}")

    def atomic(self, op, buffer, index, scope, semantics):
        operands = f"{self.pointer(buffer, index, 4)} %int{scope} %int{semantics}"
        if op == "Store":
            self.lines.append(f"OpAtomicStore {operands} %int1")
        else:
            rest = {"Load": "", "IAdd": "%int1", "CompareExchange": "%int0 %int1 %int0"}[op]
            self.emit(f"OpAtomic{op} %u32 {operands} {rest}")

    def guard(self):
        pick = self.random.randrange
        return self.random.choice(
            [
                *[None] * 4,
                *[("IEqual", self.gid, pick(ITEMS))] * 2,
                ("IEqual", self.lid, pick(GROUP_SIZE)),
                ("ULessThan", self.lid, pick(1, GROUP_SIZE)),
                ("IEqual", self.group, pick(3)),
                ("IEqual", self.sub_group, pick(6)),
            ]
        )

    def index(self, own):
        pick = self.random.randrange
        makers = [
            *[lambda: own] * 6,
            lambda: self.compute("IAdd", own, self.random.choice([1, 2, 4, 12])),
            lambda: self.compute("BitwiseXor", own, pick(1, 4)),
            lambda: self.compute("IAdd", self.compute("IMul", own, 3), pick(4)),
            lambda: self.compute("BitwiseAnd", own, 14),
            lambda: self.emit(f"OpISub %u64 %long{pick(11, 14)} {own}"),
            lambda: f"%long{pick(4)}",
        ]
        return self.random.choice(makers)()

    def scope(self):
        return self.random.choice([DEVICE] * 5 + [GROUP, GROUP, SUB_GROUP])

    def memories(self):
        return self.random.choice([LOCAL | GLOBAL, LOCAL | GLOBAL, LOCAL, GLOBAL, GLOBAL])

    def access(self):
        choice = self.random.choice
        buffer = choice(GLOBALS[:-1] + LOCALS[:-1])
        index = self.index(self.gid if buffer in GLOBALS else self.lid)
        if self.random.random() < 0.15:
            op = choice(["IAdd", "IAdd", "Load", "Store"])
            self.when(self.guard(), self.atomic, op, buffer, index, self.scope(), 0)
        elif self.random.random() < 0.15:
            self.when(("IEqual", self.gid, self.random.randrange(ITEMS)), self.burst, buffer)
        else:
            width = choice([4] * 8 + [1, 2, 8])
            self.when(self.guard(), self.plain, buffer, index, width, self.random.random() < 0.45)

    def burst(self, buffer):
        for _ in range(4):
            index = self.index(self.gid if buffer in GLOBALS else self.lid)
            self.plain(buffer, index, self.random.choice([4, 4, 1]), self.random.random() < 0.4)

    def barrier(self):
        execution = self.random.choice([GROUP, GROUP, SUB_GROUP])
        scope = self.random.choice([execution] * 4 + [self.scope()])
        which = self.group if execution == GROUP else self.sub_group
        guard = self.random.choice([None, None, ("INotEqual", which, self.random.randrange(3))])
        text = f"OpControlBarrier %int{execution} %int{scope} %int{self.memories() | SEQUENTIAL}"
        self.when(guard, self.lines.append, text)

    def half(self, order, guard, flag):
        """A release or an acquire: an atomic, or a fence and a relaxed atomic. Some are neither."""
        choice = self.random.choice
        op = choice(["IAdd", "CompareExchange", *["Store" if order == RELEASE else "Load"] * 2])
        semantics = choice([order, order, order, SEQUENTIAL, SEQUENTIAL, 0])
        semantics = choice([semantics, ACQUIRE_RELEASE]) if op == "IAdd" else semantics
        if self.random.random() < 0.6:
            self.when(guard, self.atomic, op, *flag, self.scope(), semantics)
            return
        fence = f"OpMemoryBarrier %int{self.scope()} %int{semantics | self.memories()}"
        steps = [(self.lines.append, fence), (self.atomic, op, *flag, DEVICE, 0)]
        for step in steps if order == RELEASE else steps[::-1]:
            self.when(guard, *step)

    def hand_over(self):
        """One work-item's access, then a chain of releases and acquires, then another's access."""
        random = self.random
        buffer, index = random.choice(GLOBALS[:-1] + LOCALS[:1]), f"%long{random.randrange(40, 60)}"
        span = random.choice([GROUP_SIZE, ITEMS]) if buffer in GLOBALS else GROUP_SIZE
        item = random.randrange(span)

        def pass_in_group():
            if random.random() < 0.7:
                return item
            self.barrier()
            return item ^ random.randrange(GROUP_SIZE)

        self.when(("IEqual", self.gid, item), self.plain, buffer, index, 4, random.random() < 0.7)
        for _ in range(random.choice([1, 1, 2, 3])):
            flag = random.choice(["gflags"] * 4 + ["lflags"]), f"%long{random.randrange(3)}"
            item = pass_in_group()
            self.half(RELEASE, random.choice([("IEqual", self.gid, item)] * 5 + [None]), flag)
            if random.random() < 0.3:
                op = random.choice(["IAdd", "Store"])
                self.when(("IEqual", self.gid, random.randrange(4)), self.atomic, op, *flag, 1, 0)
            item = random.randrange(span)
            self.half(ACQUIRE, random.choice([("IEqual", self.gid, item)] * 5 + [None]), flag)
        self.when(("IEqual", self.gid, pass_in_group()), self.plain, buffer, index, 4, True)


def _kernel(name):
    random = Random(name)
    writer = _Writer(name, random)
    steps = random.choice(
        [[writer.access] * 2 + [writer.barrier], [writer.hand_over] * 2 + [writer.access]]
    )
    for _ in range(random.randrange(3, 7) if writer.hand_over in steps else 24):
        random.choice(steps)()
    names = [f'OpName {id} "{buffer}"' for buffer, id in writer.buffers.items()]
    return names, [*writer.lines, "OpReturn", "OpFunctionEnd"]


def module_text(kernels):
    """Each kernel's name is its seed."""
    written = [_kernel(name) for name in kernels]
    orders = (0, ACQUIRE, RELEASE, ACQUIRE_RELEASE, SEQUENTIAL)
    numbers = {1, 3, *(order | memories for order in orders for memories in range(0, 0x400, 0x100))}
    parameters = " ".join(f"%{buffer[0]}_u8" for buffer in GLOBALS + LOCALS)
    lines = [
        *(f"OpCapability {name}" for name in ("Addresses", "Kernel", "Int8", "Int16", "Int64")),
        "OpMemoryModel Physical64 OpenCL",
        *(f'OpEntryPoint Kernel %{name} "{name}" %global_id %local_id' for name in kernels),
        *(line for names, _ in written for line in names),
        "OpDecorate %global_id BuiltIn GlobalInvocationId",
        "OpDecorate %local_id BuiltIn LocalInvocationId",
        "%void = OpTypeVoid",
        "%bool = OpTypeBool",
        *(f"%{name} = OpTypeInt {8 * size} 0" for size, name in _TYPES.items()),
        *(f"%zero_{name} = OpConstantNull %{name}" for name in _TYPES.values()),
        *(
            f"%{letter}_{name} = OpTypePointer {space} %{name}"
            for letter, space in _SPACES.items()
            for name in _TYPES.values()
        ),
        *(f"%long{n} = OpConstant %u64 {n}" for n in range(60)),
        *(f"%int{n} = OpConstant %u32 {n}" for n in sorted(numbers)),
        "%ids = OpTypeVector %u64 3",
        "%input = OpTypePointer Input %ids",
        "%global_id = OpVariable %input Input",
        "%local_id = OpVariable %input Input",
        f"%signature = OpTypeFunction %void {parameters}",
        *(line for _, body in written for line in body),
    ]
    return "\n".join(lines)
