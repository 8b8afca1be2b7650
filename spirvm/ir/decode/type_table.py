"""Decodes a module's type declarations."""

from collections.abc import Callable

from spirvm.binary import Instruction
from spirvm.binary.grammar import enum_name, enum_values
from spirvm.diagnostics import Error, InvalidModule, Unsupported, limits
from spirvm.diagnostics.events import Scope
from spirvm.ir import types
from spirvm.ir.decode.declarations import Declarations
from spirvm.ir.types import Space, Type

OPAQUE = frozenset(
    "Image Sampler SampledImage Event DeviceEvent ReserveId Queue Pipe Opaque".split()
)
_VECTOR_COUNTS = (2, 3, 4, 8, 16)
_SPACES = {
    **{enum_name("StorageClass", space): space for space in Space},
    "DeviceOnlyALTERA": Space.GLOBAL,
    "HostOnlyALTERA": Space.GLOBAL,
    "CodeSectionINTEL": Space.GENERIC,
}


class TypeTable:
    """A type that cannot be decoded is an error only for the kernels that reach it."""

    def __init__(
        self, declared: Declarations, address_bits: int, integer: Callable[[int], int]
    ) -> None:
        self._declared, self._address_bits, self._integer = declared, address_bits, integer
        self._types: dict[int, Type | Error] = {}
        self.capabilities: set[str] = set()  # of the extensions whose types are among them

    def decode_all(self) -> None:
        """Pointers come first and get their pointees last, as they may refer forwards."""
        declarations = [each for each in self._declared.globals if each.op.startswith("OpType")]
        pointers = [each for each in declarations if each.op == "OpTypePointer"]
        for instruction in (*pointers, *declarations):
            if instruction.result_id not in self._types:
                try:
                    self._types[instruction.result_id] = self._decode(instruction)
                except Error as error:
                    self._types[instruction.result_id] = error
        for instruction in pointers:
            pointer = self._types[instruction.result_id]
            try:
                if isinstance(pointer, types.Pointer):
                    pointer.pointee = self[instruction.operands[1]]
            except Error as error:
                self._types[instruction.result_id] = error

    def __getitem__(self, id: int) -> Type:
        found = self._types.get(id)
        if found is None:
            raise InvalidModule(f"%{id} is used as a type, but is not declared as one before")
        if isinstance(found, Error):
            raise found.with_traceback(None)
        return found

    def _sized(self, id: int) -> Type:
        found = self[id]
        if isinstance(found, types.Void | types.Function):
            raise InvalidModule(f"%{id}, which is {found}, is used as the type of a member")
        return found

    def _decode(self, instruction: Instruction) -> Type:
        if why := self._declared.refused.get(instruction.result_id):
            raise Unsupported(f"the type %{instruction.result_id} {why}")
        decoded = self._construct(instruction)
        limits.TYPE_DEPTH.check(decoded.depth)
        limits.TYPE_BYTES.check(decoded.size)
        return decoded

    def _pointer(self, storage_class: int, pointee: Type) -> types.Pointer:
        if (name := enum_name("StorageClass", storage_class)) not in _SPACES:
            raise Unsupported(f"the storage class {name} is not supported")
        return types.Pointer(_SPACES[name], pointee, self._address_bits)

    def _construct(self, instruction: Instruction) -> Type:
        op, _, id, operands, refs = instruction
        match op.removeprefix("OpType"):
            case "Void":
                return types.VOID
            case "Bool":
                return types.BOOL
            case "Int" if 1 <= operands[0] <= 64:
                return types.Int(operands[0])
            case "Float" if list(operands) in ([16], [32], [64]):
                return types.Float(operands[0])
            case "Float" if list(operands) == [16, enum_values("FPEncoding")["BFloat16KHR"]]:
                self.capabilities.add("BFloat16TypeKHR")
                return types.BFloat16()
            case "Int" | "Float":
                encoding = [enum_name("FPEncoding", each) for each in operands[1:] if "Fl" in op]
                raise Unsupported(f"{' '.join([op, str(operands[0]), *encoding])} is not supported")
            case "Vector":
                element = self[operands[0]]
                if isinstance(element, types.Scalar) and operands[1] == 1:
                    return element  # invalid, but LLVM's back end makes pointers to these
                if isinstance(element, types.Pointer):
                    self.capabilities.add("MaskedGatherScatterINTEL")
                fits = isinstance(element, types.Scalar | types.Pointer)
                if not fits or operands[1] not in _VECTOR_COUNTS:
                    raise Unsupported(f"a vector of {operands[1]} {element} is not supported")
                return types.Vector(element, operands[1])
            case "Array":
                return types.Array(self._sized(operands[0]), self._integer(operands[1]))
            case "CooperativeMatrixKHR":
                element, (scope, *shape) = self[operands[0]], map(self._integer, operands[1:])
                if not isinstance(element, types.Int | types.Float) or 0 in shape[:2]:
                    raise InvalidModule(f"matrix %{id} is empty, or does not hold numbers")
                if isinstance(element, types.BFloat16):
                    raise Unsupported(f"matrix %{id} holds bfloat16, which is not supported")
                if scope not in (Scope.WORKGROUP, Scope.SUBGROUP):
                    raise Unsupported(f"matrix %{id} has a scope other than Workgroup or Subgroup")
                return types.CooperativeMatrix(element, scope, *shape)
            case "RuntimeArray":
                return types.Array(self._sized(operands[0]), 0)
            case "Struct":
                packed = "CPacked" in self._declared.decorations.get(id, {})
                members = [self._sized(member) for member in operands]
                return types.Struct(members, packed, self._declared.name(id))
            case "Pointer":
                return self._pointer(operands[0], types.VOID)
            case "UntypedPointerKHR":
                self.capabilities.add("UntypedPointersKHR")
                return self._pointer(operands[0], types.UNTYPED)
            case "Function":
                return types.Function(self[operands[0]], [self._sized(p) for p in operands[1:]])
            case name if name in OPAQUE:
                resolved = (self[v] if at in refs else v for at, v in enumerate(operands))
                return types.Opaque(name, tuple(resolved), self._address_bits)
        raise Unsupported(f"{op} is not supported")
