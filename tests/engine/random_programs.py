"""Random control-flow graphs as SPIR-V, and a plain model that runs one work-item of them.

Any block may branch to any other, so the flow is often irreducible. Going back costs fuel.
"""

import operator
import random
from itertools import count
from typing import NamedTuple

MASK = (1 << 32) - 1
REGISTERS = ("a", "b", "c", "d")
STATE = (*REGISTERS, "fuel")
TABLE = 16  # words of input
OWN = 4  # words of a work-item's private array, and of its row of the output


def signed(x):
    return x - (x >> 31 << 32)


def quotient(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


ARITHMETIC = {
    "IAdd": operator.add,
    "ISub": operator.sub,
    "IMul": operator.mul,
    "BitwiseAnd": operator.and_,
    "BitwiseOr": operator.or_,
    "BitwiseXor": operator.xor,
}
BY_SMALL_CONSTANT = {
    "ShiftLeftLogical": operator.lshift,
    "ShiftRightLogical": operator.rshift,
    "ShiftRightArithmetic": lambda x, y: signed(x) >> y,
    "UDiv": operator.floordiv,
    "UMod": operator.mod,
    "SDiv": lambda x, y: quotient(signed(x), y),
    "SRem": lambda x, y: signed(x) - y * quotient(signed(x), y),
    "SMod": lambda x, y: signed(x) % y,
}
TESTS = {
    "IEqual": operator.eq,
    "INotEqual": operator.ne,
    "ULessThan": operator.lt,
    "UGreaterThanEqual": operator.ge,
    "SLessThanEqual": lambda x, y: signed(x) <= signed(y),
    "SGreaterThan": lambda x, y: signed(x) > signed(y),
}
CONSTANTS = (0, 1, 2, 3, 4, 7, 8, 15, 31, 64, 255, 1 << 31, MASK >> 1, MASK, MASK - 4, 0x9E3779B9)


class Block(NamedTuple):
    steps: list  # of (kind, target register, details...)
    test: tuple | None  # a comparison, for two targets; a register, for a switch
    targets: list  # block numbers; the number of blocks is the way out


def _step(rng, functions):
    target, x = rng.choice(REGISTERS), rng.choice(REGISTERS)
    y = rng.choice(rng.choice((REGISTERS, CONSTANTS)))
    kinds = ["arithmetic", "small", "select", "narrow", "id", "input", "load", "store", "call"]
    kind = rng.choices(kinds, [8, 4, 2, 2, 2, 2, 1, 1, bool(functions)])[0]
    match kind:
        case "arithmetic":
            return kind, target, rng.choice([*ARITHMETIC]), *rng.sample([x, y], 2)
        case "small":
            return kind, target, rng.choice([*BY_SMALL_CONSTANT]), x, rng.choice((1, 2, 3, 8, 31))
        case "select":
            return kind, target, _test(rng), x, y
        case "narrow":
            return kind, target, rng.choice((8, 16, 64)), rng.choice("SU"), x
        case "load" | "store":
            return kind, target, rng.choice(("private", "row")), rng.choice((x, y))
        case "call":
            return kind, target, rng.randrange(len(functions)), x, y
    return kind, target, rng.choice((x, y))


def _test(rng):
    bits = rng.choice((1, 3, 7, MASK))
    other = rng.choice((*REGISTERS, *[rng.choice(CONSTANTS) & bits] * 6))
    return rng.choice([*TESTS]), rng.choice(REGISTERS), bits, other


def _function(rng, functions):
    size, blocks = rng.randint(1, 8), []
    for at in range(size):
        near = [*range(at + 1, min(at + 3, size) + 1)] * 4 + [*range(size + 1)]
        targets = [*dict.fromkeys(rng.choices(near, k=rng.choice((1, 2, 2, 2, 4))))]
        test = None if len(targets) == 1 else _test(rng)
        blocks.append(
            Block([_step(rng, functions) for _ in range(rng.randint(0, 4))], test, targets)
        )
    return blocks


def generate(seed):
    """Functions of two words. Each may call those before it, and the kernel calls the last."""
    rng, functions = random.Random(seed), []
    for _ in range(rng.randint(1, 3)):
        functions.append(_function(rng, functions))
    return functions


def fuel_of(functions, number):
    return 40 if number == len(functions) - 1 else 3


def model(functions, item, table, start):
    """The work-item's row of the output, and then its result."""
    memory = {"private": [0] * OWN, "row": [0] * OWN}

    def call(number, x, y):
        blocks, fuel = functions[number], fuel_of(functions, number)
        state = {"a": x, "b": y, "c": 5, "d": 0}

        def value(operand):
            return state.get(operand, operand)

        def holds(name, left, bits, right):
            return TESTS[name](value(left) & bits, value(right))

        def evaluate(kind, target, *details):
            match kind, details:
                case "arithmetic" | "small", (name, x, y):
                    return (ARITHMETIC | BY_SMALL_CONSTANT)[name](value(x), value(y))
                case "select", (test, x, y):
                    return value(x if holds(*test) else y)
                case "narrow", (bits, sign, x):
                    low = value(x) % (1 << bits)
                    return low - (low >> bits - 1 << bits) if sign == "S" else low
                case "input", (index,):
                    return table[value(index) % TABLE]
                case "load", (where, index):
                    return memory[where][value(index) % OWN]
                case "store", (where, index):
                    memory[where][value(index) % OWN] = state[target]
                    return state[target]
                case "call", (callee, x, y):
                    return call(callee, value(x), value(y))
            return item

        at = 0
        while at < len(blocks):
            steps, test, targets = blocks[at]
            for step in steps:
                state[step[1]] = evaluate(*step) & MASK
            way = 0
            if len(targets) == 2:
                way = 0 if holds(*test) else 1
            elif test:
                way = value(test[1]) & 3
            following = targets[way if way < len(targets) else 0]
            fuel -= following <= at
            at = following if fuel else len(blocks)
        return (state["a"] + 3 * state["b"] ^ state["c"] - state["d"]) & MASK

    result = call(len(functions) - 1, start, item if start % 2 else 9)
    return [*memory["row"], result]


class _Writer:
    """Keeps the registers in phis at every block, or in variables as -O0 does."""

    def __init__(self, variables):
        self.variables, self.lines, self.constants, self.ids = variables, [], set(), count()

    def op(self, name, of, *operands):
        result = f"%v{next(self.ids)}"
        self.lines.append(f"{result} = Op{name} %{of} " + " ".join(map(self.value, operands)))
        return result

    def do(self, name, *operands):
        self.lines.append(f"Op{name} " + " ".join(map(self.value, operands)))

    def value(self, operand):
        if isinstance(operand, int):
            self.constants.add(operand)
            return f"%k{operand}"
        return operand

    def get(self, operand):
        if operand not in STATE:
            return operand
        return (
            self.op("Load", "u32", self.state[operand]) if self.variables else self.state[operand]
        )

    def set(self, register, value):
        if self.variables:
            self.do("Store", self.state[register], value)
        else:
            self.state[register] = self.value(value)

    def test(self, name, left, bits, right):
        left = self.get(left)
        left = left if bits == MASK else self.op("BitwiseAnd", "u32", left, bits)
        return self.op(name, "bool", left, self.get(right))

    def at(self, where, index):
        index = self.op(
            "BitwiseAnd", "u32", self.get(index), (TABLE if where == "table" else OWN) - 1
        )
        of = "own" if where == "private" else "global"
        return self.op("PtrAccessChain", of, self.given[where], self.op("UConvert", "u64", index))

    def evaluate(self, kind, target, *details):
        match kind, details:
            case "arithmetic" | "small", (name, x, y):
                return self.op(name, "u32", self.get(x), self.get(y))
            case "select", (test, x, y):
                return self.op("Select", "u32", self.test(*test), self.get(x), self.get(y))
            case "narrow", (bits, sign, x):
                return self.op(
                    f"{sign}Convert", "u32", self.op(f"{sign}Convert", f"u{bits}", self.get(x))
                )
            case "input", (index,):
                return self.op("Load", "u32", self.at("table", index))
            case "load", (where, index):
                return self.op("Load", "u32", self.at(where, index))
            case "store", (where, index):
                self.do("Store", self.at(where, index), self.get(target))
                return self.get(target)
            case "call", (callee, x, y):
                operands = (self.get(x), self.get(y), *self.given.values())
                return self.op("FunctionCall", "u32", f"%f{callee}", *operands)
        return self.given["item"]

    def label(self, name):
        self.lines.append(f"{name} = OpLabel")
        self.here = name

    def edge(self, target):
        self.feeds.setdefault(target, []).append((dict(self.state), self.here))
        return target

    def enter(self, name):
        self.label(name)
        if not self.variables:
            self.state = {register: f"{name}_{register}" for register in STATE}
            self.phis[name] = len(self.lines)
            self.lines.append("")

    def block(self, names, at, block):
        self.enter(names[at])
        for step in block.steps:
            self.set(step[1], self.evaluate(*step))
        labels = [self.edge(names[t]) if t > at else f"{names[at]}_to_{t}" for t in block.targets]
        if len(labels) == 1:
            self.do("Branch", *labels)
        elif len(labels) == 2:
            self.do("BranchConditional", self.test(*block.test), *labels)
        else:
            way = self.op("BitwiseAnd", "u32", self.get(block.test[1]), 3)
            self.do("Switch", way, labels[0], *(f"{n} {to}" for n, to in enumerate(labels) if n))
        state = dict(self.state)
        for target, label in zip(block.targets, labels, strict=True):
            if target <= at:
                self.label(label)
                self.state = dict(state)
                self.set("fuel", self.op("ISub", "u32", self.get("fuel"), 1))
                empty = self.op("IEqual", "bool", self.get("fuel"), 0)
                self.do("BranchConditional", empty, self.edge(names[-1]), self.edge(names[target]))

    def function(self, number, blocks, fuel):
        self.feeds, self.phis, self.state = {}, {}, {}
        self.lines.append(f"%f{number} = OpFunction %u32 None %function")
        x, y, *rest = (self.op("FunctionParameter", of) for of in PARAMETERS)
        self.given = dict(zip(("item", "table", "row", "private"), rest, strict=True))
        self.label(f"%f{number}_entry")
        if self.variables:
            self.state = {register: self.op("Variable", "own", "Function") for register in STATE}
        for register, value in zip(STATE, (x, y, 5, 0, fuel), strict=True):
            self.set(register, value)
        names = [f"%f{number}_{at}" for at in range(len(blocks) + 1)]
        self.do("Branch", self.edge(names[0]))
        for at, block in enumerate(blocks):
            self.block(names, at, block)
        self.enter(names[-1])
        a, b, c, d = map(self.get, REGISTERS)
        left = self.op("IAdd", "u32", a, self.op("IMul", "u32", 3, b))
        self.do("ReturnValue", self.op("BitwiseXor", "u32", left, self.op("ISub", "u32", c, d)))
        self.do("FunctionEnd")
        for name, line in self.phis.items():
            feeds = self.feeds.get(name, [])
            self.lines[line] = "\n".join(
                f"{name}_{register} = Op{'Phi' if feeds else 'Undef'} %u32 "
                + " ".join(f"{state[register]} {source}" for state, source in feeds)
                for register in STATE
            )


PARAMETERS = ("u32", "u32", "u32", "global", "global", "own")
HEAD = f"""OpCapability Addresses
OpCapability Kernel
OpCapability Int64
OpCapability Int16
OpCapability Int8
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %main "main" %ids
OpDecorate %ids BuiltIn GlobalInvocationId
%void = OpTypeVoid
%bool = OpTypeBool
%u8 = OpTypeInt 8 0
%u16 = OpTypeInt 16 0
%u32 = OpTypeInt 32 0
%u64 = OpTypeInt 64 0
%triple = OpTypeVector %u64 3
%input = OpTypePointer Input %triple
%ids = OpVariable %input Input
%global = OpTypePointer CrossWorkgroup %u32
%own = OpTypePointer Function %u32
%length = OpConstant %u32 {OWN}
%array = OpTypeArray %u32 %length
%own_array = OpTypePointer Function %array
%zeros = OpConstantNull %array
%function = OpTypeFunction %u32 {" ".join(f"%{of}" for of in PARAMETERS)}
%kernel = OpTypeFunction %void %global %global %u32"""


def assembly(functions, variables):
    """A kernel of (table, output, start)."""
    w = _Writer(variables)
    for number, blocks in enumerate(functions):
        w.function(number, blocks, fuel_of(functions, number))
    w.lines.append("%main = OpFunction %void None %kernel")
    table, out, start = (w.op("FunctionParameter", of) for of in ("global", "global", "u32"))
    w.label("%entry")
    private = w.op("Bitcast", "own", w.op("Variable", "own_array", "Function", "%zeros"))
    ids = w.op("Load", "triple", "%ids")
    item = w.op("UConvert", "u32", w.op("CompositeExtract", "u64", ids, "0"))
    row = w.op("PtrAccessChain", "global", out, w.op("IMul", "u32", item, OWN + 1))
    odd = w.op("IEqual", "bool", w.op("UMod", "u32", start, 2), 1)
    operands = (start, w.op("Select", "u32", odd, item, 9), item, table, row, private)
    result = w.op("FunctionCall", "u32", f"%f{len(functions) - 1}", *operands)
    w.do("Store", w.op("PtrAccessChain", "global", row, OWN), result)
    w.lines += ["OpReturn", "OpFunctionEnd"]
    constants = [f"%k{n} = OpConstant %u32 {n}" for n in sorted(w.constants)]
    return "\n".join([HEAD, *constants, *w.lines])
