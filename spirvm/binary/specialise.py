"""Gives specialisation constants new defaults."""

from collections.abc import Mapping

from spirvm.binary.grammar import enum_values
from spirvm.binary.parser import parse


def specialise(data: bytes, values: Mapping[int, bytes]) -> bytes:
    """`values` maps a SpecId to its little-endian bytes."""
    if not values:
        return data
    binary = parse(data)
    spec_id = enum_values("Decoration")["SpecId"]
    chosen = {
        each.operands[0]: int.from_bytes(values[each.operands[2]], "little")
        for each in binary.instructions
        if each.op == "OpDecorate" and each.operands[1] == spec_id and each.operands[2] in values
    }
    for each in binary.instructions:
        if each.op == "OpGroupDecorate" and each.operands[0] in chosen:
            chosen |= dict.fromkeys(each.ids()[1:], chosen[each.operands[0]])
    for index, each in enumerate(binary.instructions):
        if (bits := chosen.get(each.result_id)) is None:
            continue
        if each.op == "OpSpecConstant":
            words = [bits >> 32 * word & 0xFFFF_FFFF for word in range(len(each.operands))]
            binary.instructions[index] = each._replace(operands=words)
        elif each.op in ("OpSpecConstantTrue", "OpSpecConstantFalse"):
            binary.instructions[index] = each._replace(op=f"OpSpecConstant{bits != 0}")
    return binary.encode()
