"""Writes SPIR-V assembly.

    module = Module()
    k = module.kernel("double", global_(f32))
    (data,) = k.parameters
    i = k.global_id()
    k.store(data, i, k.op("FMul", f32, k.load(data, i), k.const(f32, 2.0)))

An operand is a `Value`, a `Type` or a `Constant`, which become ids; anything else is a literal.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from cts_subset.harness import types as t
from cts_subset.harness.features import SPIRV_EXTENSIONS
from cts_subset.harness.types import Constant, Pointer, Type, u32

CROSS_DEVICE, DEVICE, WORKGROUP, SUBGROUP, INVOCATION = (Constant(u32, n) for n in range(5))
RELAXED, ACQUIRE, RELEASE, ACQUIRE_RELEASE, SEQ_CST = 0, 0x2, 0x4, 0x8, 0x10
LOCAL_MEMORY, GLOBAL_MEMORY, IMAGE_MEMORY = 0x100, 0x200, 0x800

_SECTIONS = ("imports", "modes", "strings", "names", "processed", "annotations", "globals")
_SIZE_VECTORS = {
    *("GlobalInvocationId", "LocalInvocationId", "WorkgroupId", "GlobalOffset", "GlobalSize"),
    *("WorkgroupSize", "EnqueuedWorkgroupSize", "NumWorkgroups"),
}


def _operator(opcode: str, result: Type | None = None) -> Any:
    def apply(self: Value, other: Value | int) -> Value:
        function = self.module.current
        return function.op(opcode, result or self.type, self, function.coerce(self.type, other))

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """A result id. Its operators are the unsigned ones, and write to `Module.current`."""

    module: Module
    id: str
    type: Type

    __add__ = _operator("IAdd")
    __sub__ = _operator("ISub")
    __mul__ = _operator("IMul")
    __floordiv__ = _operator("UDiv")
    __mod__ = _operator("UMod")
    __and__ = _operator("BitwiseAnd")
    __or__ = _operator("BitwiseOr")
    __xor__ = _operator("BitwiseXor")
    __lshift__ = _operator("ShiftLeftLogical")
    __rshift__ = _operator("ShiftRightLogical")
    __lt__ = _operator("ULessThan", t.boolean)
    __gt__ = _operator("UGreaterThan", t.boolean)
    eq = _operator("IEqual", t.boolean)
    ne = _operator("INotEqual", t.boolean)

    @property
    def pointer(self) -> Pointer:
        assert isinstance(self.type, Pointer), f"{self.id} is a {self.type}"
        return self.type

    def __str__(self) -> str:
        return self.id


class Module:
    """A module being written. Types bring their own capabilities; name the others."""

    def __init__(self, *capabilities: str, address_bits: int = 64, version: str = "1.4") -> None:
        self.capabilities = {"Addresses", "Kernel", "Linkage", *capabilities}
        self.extensions: set[str] = set()
        self.version = version
        self.size_t = t.Int(address_bits)
        self.functions: list[Function] = []
        self.current: Function  # the one that was last started or written to
        self.sections: dict[str, list[str]] = {name: [] for name in _SECTIONS}
        self._entry_points: list[str] = []
        self._interface: list[Value] = []
        self._type_ids: dict[Type, str] = {}
        self._declared: dict[object, str] = {}
        self._count = 0

    def fresh(self, type: Type = t.void) -> Value:
        """An id to be defined later: a label, or a value that a phi refers forward to."""
        self._count += 1
        return Value(self, f"%v{self._count}", type)

    def line(self, opcode: str, operands: Sequence[object], result: object = None) -> str:
        words = " ".join([self._word(operand) for operand in operands])
        return f"{result} = Op{opcode} {words}" if result else f"Op{opcode} {words}"

    def add(self, section: str, opcode: str, *operands: object, result: object = None) -> None:
        """Append an instruction to one of the sections before the functions."""
        line = self.line(opcode, operands, result)
        self.sections[section].append(line)

    def declare(self, opcode: str, type: Type, *operands: object) -> Value:
        """A new module-scope value, such as a specialisation constant."""
        value = self.fresh(type)
        self.add("globals", opcode, type, *operands, result=value)
        return value

    def name_type(self, type: Type, id: Value) -> None:
        """Say that the type has been declared by hand."""
        self._type_ids[type] = id.id

    def decorate(self, target: object, *decoration: object) -> None:
        self.add("annotations", "Decorate", target, *decoration)

    def link(self, target: object, name: str, linkage: str) -> None:
        self.decorate(target, "LinkageAttributes", f'"{name}"', linkage)

    def const(self, type: Type, value: Any) -> Value:
        """A constant: None is null, and a number fills a whole vector."""
        operands: list[object] = []
        if value is None:
            opcode = "ConstantNull"
        elif type is t.boolean:
            opcode = "ConstantTrue" if value else "ConstantFalse"
        elif isinstance(type, t.Int | t.Float):
            opcode, operands = "Constant", [literal(type, value)]
        else:
            members = members_of(type)
            values = value if np.iterable(value) else [value] * len(members)
            opcode = "ConstantComposite"
            operands = [
                item if isinstance(item, Value) else self.const(member, item)
                for member, item in zip(members, values, strict=True)
            ]
        return Value(self, self._once(opcode, type, *operands), type)

    def variable(self, type: Pointer, initializer: Any = ...) -> Value:
        """A module-scope variable, with a `Value` or a plain value as its initialiser."""
        if initializer is not ... and not isinstance(initializer, Value):
            initializer = self.const(type.pointee, initializer)
        extra = () if initializer is ... else (initializer,)
        variable = self.declare("Variable", type, type.storage, *extra)
        if type.storage == "UniformConstant":
            self.decorate(variable, "Constant")
        if type.storage == "Input" or self.version >= "1.4":
            self._interface.append(variable)
        return variable

    def untyped_variable(self, type: Type, storage: str, *operands: object) -> Value:
        self._interface.append(self.declare("UntypedVariableKHR", type, storage, *operands))
        return self._interface[-1]

    def builtin(self, name: str) -> Value:
        type: Type = u32
        if name in _SIZE_VECTORS:
            type = self.size_t.times(3)
        elif name.endswith("Mask"):
            type = u32.times(4)
        elif name in ("GlobalLinearId", "LocalInvocationIndex"):
            type = self.size_t
        pointer = Pointer("Input", type)
        if name not in self._declared:
            self._declared[name] = variable = self.variable(pointer).id
            self.decorate(variable, "BuiltIn", name)
            self.decorate(variable, "Constant")
            self.link(variable, f"__spirv_BuiltIn{name}", "Import")
        return Value(self, self._declared[name], pointer)

    def function(self, returns: Type, *parameters: Type, control: str = "None") -> Function:
        """Start a function. One that is left empty is a declaration, for linking."""
        self.functions.append(Function(self, returns, parameters, control))
        return self.functions[-1]

    def kernel(self, name: str, *parameters: Type) -> Function:
        function = self.function(t.void, *parameters)
        function.is_kernel = True
        self._entry_points.append(f'OpEntryPoint Kernel {function} "{name}"')
        return function

    def text(self) -> str:
        functions = sorted(self.functions, key=lambda function: function.has_body)
        bodies = [line for function in functions for line in function.lines()]
        interface = " ".join(map(str, self._interface))
        extensions = {SPIRV_EXTENSIONS[c] for c in self.capabilities if c in SPIRV_EXTENSIONS}
        lines = [
            *(f"OpCapability {name}" for name in sorted(self.capabilities)),
            *(f'OpExtension "{name}"' for name in sorted(extensions | self.extensions)),
            '%std = OpExtInstImport "OpenCL.std"',
            *self.sections["imports"],
            f"OpMemoryModel Physical{self.size_t.width} OpenCL",
            *(f"{entry_point} {interface}" for entry_point in self._entry_points),
            *(line for name in _SECTIONS[1:] for line in self.sections[name]),
            *bodies,
        ]
        return "\n".join(lines) + "\n"

    def _word(self, operand: object) -> str:
        if isinstance(operand, Type):
            return self._type_ids.get(operand) or self._declare_type(operand)
        if isinstance(operand, Constant):
            return self.const(operand.type, operand.value).id
        return str(operand)

    def _declare_type(self, type: Type) -> str:
        self.capabilities.update(type.capabilities)
        opcode, *operands = type.declaration()
        if isinstance(type, t.Struct):
            name = self.fresh().id
            self.add("globals", "TypeStruct", *operands, result=name)
            if type.packed:
                self.decorate(name, "CPacked")
        else:
            name = self._once(str(opcode), *operands)
        self._type_ids[type] = name
        return name

    def _once(self, opcode: str, *operands: object) -> str:
        line = self.line(opcode, operands)
        if line not in self._declared:
            self._declared[line] = name = self.fresh().id
            self.sections["globals"].append(f"{name} = {line}")
        return self._declared[line]


def literal(type: t.Int | t.Float, value: Any) -> str:
    """A number as raw words, so that the assembler cannot round it or lose a NaN's payload."""
    if isinstance(type, t.Float):
        bits = int(np.asarray(value, type.dtype).view(f"u{type.size}"))
    else:
        bits = type.unsigned.wrap(int(value))
    return f"!{bits & 0xFFFFFFFF}" + (f" !{bits >> 32}" if type.width > 32 else "")


def members_of(type: Type) -> Sequence[Type]:
    if isinstance(type, t.Struct):
        return type.members
    assert isinstance(type, t.Vector | t.Array), f"{type} is not a composite"
    return [type.element] * type.count


class Function:
    """A function being written. One that returns nothing gets its last OpReturn by itself."""

    def __init__(
        self, module: Module, returns: Type, parameters: Sequence[Type], control: str
    ) -> None:
        self.module, module.current = module, self
        self.const = module.const
        self.returns = returns
        self.id = module.fresh().id
        self.parameters = [module.fresh(type) for type in parameters]
        self.block = self._entry = module.fresh()
        self.is_kernel = False
        self._control = control
        self._variables: list[str] = []
        self._body: list[str] = []

    def __str__(self) -> str:
        return self.id

    def parameter(self, type: Type) -> Value:
        """Add a parameter."""
        self.parameters.append(self.module.fresh(type))
        return self.parameters[-1]

    def op(self, opcode: str, type: Type, *operands: object, id: Value | None = None) -> Value:
        """An instruction with a result; `id` is one from `Module.fresh`."""
        value, self.module.current = id or self.module.fresh(type), self
        self._body.append(self.module.line(opcode, (type, *operands), value))
        return value

    def do(self, opcode: str, *operands: object) -> None:
        """An instruction with no result."""
        self._body.append(self.module.line(opcode, operands))

    def ext(self, name: str, type: Type, *operands: object) -> Value:
        """An OpenCL.std instruction."""
        return self.op("ExtInst", type, "%std", name, *operands)

    def call(self, callee: Function, *arguments: object) -> Value:
        return self.op("FunctionCall", callee.returns, callee, *arguments)

    def mode(self, *mode: object) -> None:
        self.module.add("modes", "ExecutionMode", self, *mode)

    def coerce(self, type: Type, value: Any) -> Value:
        return value if isinstance(value, Value) else self.const(type, value)

    def cast(self, type: t.Int, value: Value) -> Value:
        """Zero-extend or truncate, if the widths differ."""
        assert isinstance(value.type, t.Int)
        if value.type.width == type.width:
            return Value(self.module, value.id, type)
        return self.op("UConvert", type, value)

    def view(self, pointee: Type, pointer: Value) -> Value:
        """The same address, as a pointer to something else."""
        type = Pointer(pointer.pointer.storage, pointee)
        return pointer if type == pointer.type else self.op("Bitcast", type, pointer)

    def to_generic(self, pointer: Value) -> Value:
        return self.op("PtrCastToGeneric", t.generic(pointer.pointer.pointee), pointer)

    def array(self, storage: str, element: Type, count: int, values: Any = ...) -> Value:
        """A pointer to the first element of a new variable."""
        type = t.Array(element, count)
        if storage == "Function":
            variable = self.variable(type, None if values is ... else self.const(type, values))
        else:
            variable = self.module.variable(Pointer(storage, type), values)
        return self.at(variable, 0, 0)

    def select(self, type: Type, condition: Value, true: Any, false: Any) -> Value:
        return self.op("Select", type, condition, self.coerce(type, true), self.coerce(type, false))

    def builtin(self, name: str, dimension: int | None = None) -> Value:
        value = self.load(self.module.builtin(name))
        if dimension is None:
            return value
        return self.op("CompositeExtract", value.type.scalar, value, dimension)

    def global_id(self, dimension: int = 0) -> Value:
        """The global id, as a u32."""
        return self.cast(u32, self.builtin("GlobalInvocationId", dimension))

    def local_id(self, dimension: int = 0) -> Value:
        return self.cast(u32, self.builtin("LocalInvocationId", dimension))

    def group_id(self, dimension: int = 0) -> Value:
        return self.cast(u32, self.builtin("WorkgroupId", dimension))

    def variable(self, type: Type, initializer: Value | None = None) -> Value:
        """A Function variable."""
        value = self.module.fresh(t.private(type))
        operands = (value.type, "Function", *([initializer] if initializer else []))
        self._variables.append(self.module.line("Variable", operands, value))
        return value

    def untyped_variable(self, type: Type, held: Type) -> Value:
        value = self.module.fresh(type)
        operands = (type, "Function", held)
        self._variables.append(self.module.line("UntypedVariableKHR", operands, value))
        return value

    def at(self, base: Value, *indices: Value | int, op: str = "InBoundsPtrAccessChain") -> Value:
        """`&base[i]`, and with more indices `&base[i].member[j]`."""
        if not indices:
            return base
        pointee = base.pointer.pointee
        for index in indices["Ptr" in op :]:
            pointee = members_of(pointee)[index if isinstance(index, int) else 0]
        operands = [self.coerce(u32, index) for index in indices]
        return self.op(op, Pointer(base.pointer.storage, pointee), base, *operands)

    def load(self, base: Value, *indices: Value | int) -> Value:
        pointer = self.at(base, *indices)
        return self.op("Load", pointer.pointer.pointee, pointer)

    def store(self, base: Value, *indices_then_value: Any) -> None:
        *indices, value = indices_then_value
        pointer = self.at(base, *indices)
        self.do("Store", pointer, self.coerce(pointer.pointer.pointee, value))

    def barrier(self, scope: Constant = WORKGROUP, memory: int = LOCAL_MEMORY) -> None:
        self.do("ControlBarrier", scope, scope, Constant(u32, ACQUIRE_RELEASE | memory))

    def labels(self, count: int) -> list[Value]:
        return [self.module.fresh() for _ in range(count)]

    def begin(self, label: Value) -> None:
        """Start a block, falling into it if the one before has no terminator."""
        if not self._terminated():
            self.do("Branch", label)
        self._body.append(f"{label} = OpLabel")
        self.block = label

    def jump(self, label: Value) -> None:
        if not self._terminated():
            self.do("Branch", label)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        then, merge = self.labels(2)
        self.do("BranchConditional", condition, then, merge)
        self.begin(then)
        yield
        self.begin(merge)

    @contextmanager
    def loop(self, count: Value | int) -> Iterator[Value]:
        """Run the body for each u32 below `count`."""
        before, (head, body, latch, done) = self.block, self.labels(4)
        following = self.module.fresh(u32)
        self.begin(head)
        index = self.op("Phi", u32, self.const(u32, 0), before, following, latch)
        self.do("BranchConditional", index < count, body, done)
        self.begin(body)
        yield index
        self.begin(latch)
        self.op("IAdd", u32, index, self.const(u32, 1), id=following)
        self.do("Branch", head)
        self.begin(done)

    @property
    def has_body(self) -> bool:
        return self.is_kernel or bool(self._body)

    def lines(self) -> list[str]:
        signature = t.Opaque("TypeFunction", self.returns, *(p.type for p in self.parameters))
        head = [self.module.line("Function", (self.returns, self._control, signature), self.id)]
        head += [self.module.line("FunctionParameter", (p.type,), p) for p in self.parameters]
        if not self.has_body:
            return [*head, "OpFunctionEnd"]
        ending = [] if self._terminated() else ["OpReturn"]
        body = [f"{self._entry} = OpLabel", *self._variables, *self._body, *ending]
        return [*head, *body, "OpFunctionEnd"]

    def _terminated(self) -> bool:
        terminators = ("OpBranch", "OpSwitch", "OpReturn", "OpUnreachable")
        return bool(self._body) and self._body[-1].startswith(terminators)
