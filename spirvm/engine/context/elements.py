"""Which element of its array a finding's memory is."""

from collections.abc import Sequence

from spirvm.diagnostics import Place
from spirvm.diagnostics.context import Element
from spirvm.engine.interpreter.plan import Plan
from spirvm.ir import types
from spirvm.ir.decode.debug_types import built_in_type
from spirvm.ir.interface import Parameter, Passing
from spirvm.lanes.values import Pointer, Value

_ARRAYS = (Passing.GLOBAL, Passing.CONSTANT, Passing.LOCAL)


def _pointee(parameter: Parameter, address_bits: int) -> tuple[str, int] | None:
    """The source's word comes first, as compilers guess an opaque pointer's type from its uses."""
    if parameter.passing not in _ARRAYS or not isinstance(of := parameter.type, types.Pointer):
        return None
    name = (parameter.type_name or "").removesuffix("*")
    if (known := built_in_type(name, address_bits)) and known.bits:
        return name, known.bits // 8
    return (str(of.pointee), of.pointee.size) if of.pointee.size > 1 else None


def _array_element(plan: Plan, place: Place) -> tuple[str, int] | None:
    variables = (*plan.variables, *plan.module_variables)
    held = {v.held for v in variables if v.name == place.name and v.held.size == place.size}
    if len(held) != 1 or not isinstance(of := held.pop(), types.Array):
        return None
    while isinstance(of, types.Array):
        of = of.element
    return str(of), of.size


def element_of(plan: Plan, arguments: Sequence[Value], place: Place) -> Element | None:
    """None where an index would mislead."""
    program, unit = plan.program, None
    if place.argument is None:
        unit = _array_element(plan, place)
    elif place.argument < len(program.kernel.parameters):
        pointer = arguments[place.argument]
        if type(pointer) is Pointer and not pointer.offset:
            parameter = program.kernel.parameters[place.argument]
            unit = _pointee(parameter, program.module.address_bits)
    if not unit or not unit[1]:
        return None
    name, size = unit
    if place.offset % size and place.offset % size + place.length > size:
        return None
    return Element(place.offset // size, place.size // size, name)
