"""Look-ups in the generated tables."""

from functools import cache

from spirvm.binary.tables import BIT_ENUMS, CORE, OPENCL_STD, VALUE_ENUMS

STD_SET = "OpenCL.std"


def opcode_name(opcode: int) -> str:
    return CORE[opcode][0] if opcode in CORE else f"Op{opcode}"


def std_name(number: int) -> str:
    return OPENCL_STD[number][0] if number in OPENCL_STD else str(number)


def enum_name(kind: str, value: int) -> str:
    rows = VALUE_ENUMS[kind]
    return rows[value][0] if value in rows else f"{kind}{value}"


@cache
def opcodes() -> dict[str, int]:
    return {row[0]: opcode for opcode, row in CORE.items()}


@cache
def enum_values(kind: str) -> dict[str, int]:
    rows = VALUE_ENUMS.get(kind) or BIT_ENUMS[kind]
    return {row[0]: value for value, row in rows.items()}


def is_debug_set(name: str) -> bool:
    """Whether an extended instruction set has no bearing on what a kernel computes."""
    return name.startswith("NonSemantic.") or name in (
        "OpenCL.DebugInfo.100",
        "DebugInfo",
        "SPIRV.debug",
    )
