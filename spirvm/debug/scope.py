"""The value of an expression, in one frame of one work-item."""

import re
from collections.abc import Callable
from difflib import get_close_matches

from spirvm.debug import arithmetic
from spirvm.debug.arithmetic import BOOL, COMPARISONS, INT, LONG, UINT, ULONG, Number
from spirvm.debug.errors import Refused
from spirvm.debug.expressions import Tree
from spirvm.debug.source_program import Point
from spirvm.debug.state import State, View
from spirvm.diagnostics.text import printable, quoted
from spirvm.ir.decode.debug_frames import SourceVariable
from spirvm.ir.decode.debug_locations import module_value
from spirvm.ir.decode.debug_types import Category, SourceType, array_of, pointer_to, vector_of
from spirvm.ir.ssa import Node
from spirvm.memory.source_values import SEQUENCES, Address, Contents, Datum, Unreadable

_MOST_ELEMENTS = 1 << 24


def _ids(field: str) -> Callable[[View, int], int]:
    def of(view: View, dimension: int) -> int:
        item = view.launch.grid.work_item(view.batch.items.item(view.lane))
        return int(getattr(item, field)[dimension])

    return of


def _sizes(field: str) -> Callable[[View, int], int]:
    return lambda view, dimension: int(getattr(view.launch.grid, field)[dimension])


def _local_size(view: View, dimension: int) -> int:
    shape = view.batch.shape
    return int(shape.sizes[dimension, shape.group.values[view.lane]])


BY_DIMENSION = {
    "get_global_id": _ids("global_id"),
    "get_local_id": _ids("local_id"),
    "get_group_id": _ids("group_id"),
    "get_global_size": _sizes("global_size"),
    "get_global_offset": _sizes("global_offset"),
    "get_num_groups": _sizes("groups"),
    "get_local_size": _local_size,
}
BY_LANE = {
    "get_local_linear_id": "local_number",
    "get_sub_group_id": "sub_group_id",
    "get_sub_group_local_id": "sub_group_local_id",
}


def _components(name: str, length: int) -> list[int] | None:
    """Those that a vector's `.xy`, `.s01` or `.lo` picks."""
    if name in ("lo", "hi", "even", "odd"):
        room = [*range(length + length % 2)]
        halves = {"lo": room[: len(room) // 2], "hi": room[len(room) // 2 :]}
        return halves.get(name) or room[name == "odd" :: 2]
    if re.fullmatch("[sS][0-9a-fA-F]{1,16}", name):
        picked = [int(digit, 16) for digit in name[1:]]
    elif re.fullmatch("[xyzw]{1,16}|[rgba]{1,16}", name):
        picked = ["xyzwrgba".index(letter) % 4 for letter in name]
    else:
        return None
    return picked if max(picked) < length else None


def _member(datum: Datum, name: str, depth: int = 0) -> Datum | None:
    """Also in base classes and unnamed members."""
    members = datum.type.members if depth < 16 else ()
    own = (datum.member(each) for each in members if each.name == name)
    inherited = (_member(datum.member(each), name, depth + 1) for each in members if not each.name)
    return next(own, None) or next(filter(None, inherited), None)


class Scope:
    def __init__(self, state: State, lane: int, point: Point, frame: int) -> None:
        """`frame` counts outwards from the innermost."""
        self.view, self.program, self.point = View(state, lane), state.program, point
        self.frame, self.node = frame, point.stack[frame].node

    @property
    def variables(self) -> tuple[SourceVariable, ...]:
        return self.point.frames[self.frame].variables

    @property
    def visible(self) -> dict[str, SourceVariable]:
        every = (*self.program.source.module_variables, *self.variables)
        return {variable.name: variable for variable in every}

    def evaluate(self, tree: Tree) -> Datum:
        try:
            return self._evaluate(tree)
        except Unreadable as why:
            raise Refused(str(why)) from None

    def holds(self, tree: Tree) -> bool:
        try:
            return self._truth(self._evaluate(tree))
        except Unreadable as why:
            raise Refused(str(why)) from None

    def _evaluate(self, tree: Tree) -> Datum:
        kind, text, operands = tree
        if kind == "choice":
            return self._evaluate(operands[1 if self.holds(operands[0]) else 2])
        if kind == "binary" and text in ("&&", "||"):
            return Number((all if text == "&&" else any)(map(self.holds, operands)), BOOL).datum()
        method: Callable[..., Datum] = getattr(self, f"_{kind}")
        return method(text, *map(self._evaluate, operands))

    def _number(self, text: str) -> Datum:
        return arithmetic.literal(text).datum()

    def _name(self, name: str) -> Datum:
        visible = self.visible
        if name in visible:
            return self.view.variable(visible[name])
        if "this" in visible:
            if found := _member(self._unary("*", self._name("this")), name):
                return found
        for variable in visible.values():
            if name in (of := variable.type).enumerators:
                return Datum(of, Contents(of.enumerators[name]))
        close = get_close_matches(name, visible, 1)
        hint = f"; did you mean {quoted(close[0])}?" if close else ""
        outer = self.point.frames[self.frame + 1 :]
        if any(each.name == name for frame in outer for each in frame.variables):
            hint = "; a caller has one, which `up` reaches"
        if not hint and not self.program.source.has_variables:
            hint = "; `spirvm cc -g` keeps every variable"
        raise Refused(f"there is no variable {quoted(name)} here{hint}")

    def _id(self, text: str) -> Datum:
        assert self.node.function
        module = self.program.module
        body, number = module.body(self.node.function), 0
        if re.fullmatch("[0-9]{1,10}", text):
            number = int(text)
        named = (each for each in body.decoded.values() if each.name == text)
        node = body.decoded.get(number) or next(named, None) or module_value(module, number)
        source, call = self.program.source, self.node.call
        if node and (copy := source.copy(node, call) or source.copy(body.final(node), call)):
            return self.result(copy)
        raise Refused(f"this function has no value %{printable(text)}")

    def result(self, node: Node) -> Datum:
        if node not in self.program.promoted and self.view.value_of(node) is None:
            raise Refused(f"%{node.id} has no value yet")
        return self.view.result(node)

    def _call(self, name: str, *arguments: Datum) -> Datum:
        view = self.view
        view.is_personal = True
        if name in BY_LANE and not arguments:
            return Number(
                getattr(view.batch.shape, BY_LANE[name]).values.item(view.lane), UINT
            ).datum()
        if name in BY_DIMENSION and arguments and 0 <= (at := self._integer(arguments[0])) < 3:
            size = arithmetic.named("size_t", view.address_bits)
            return Number(BY_DIMENSION[name](view, at), size).datum()
        known = [*(f"{each}(0..2)" for each in BY_DIMENSION), *(f"{each}()" for each in BY_LANE)]
        raise Refused(f"an expression can call only {', '.join(known)}")

    def _scalar(self, datum: Datum) -> Number:
        if datum.type.category not in (*arithmetic.INTEGERS, Category.FLOAT):
            return Number.of(datum, 0)  # which refuses it
        return Number.of(datum, self.view.known(datum).bits)

    def _integer(self, datum: Datum) -> int:
        if isinstance(value := self._scalar(datum).value, float):
            raise Refused("an index or a count must be an integer")
        return value

    def _truth(self, datum: Datum) -> bool:
        if datum.type.category is Category.POINTER:
            return bool(self.view.known(datum).bits)
        return self._scalar(datum).value != 0

    def _pointer(self, element: SourceType, to: Address) -> Datum:
        contents = Contents(self.view.number(to), pointers={0: to})
        return Datum(pointer_to(element, self.view.address_bits), contents)

    def _decayed(self, datum: Datum) -> Datum:
        if datum.type.category is Category.ARRAY and isinstance(datum.home, Address):
            return self._unary("&", datum.element(0))
        return datum

    def _moved(self, pointer: Datum, elements: int) -> Address:
        of, to = pointer.type.element, self.view.target(pointer)
        if not of.bits:
            raise Refused(f"{printable(pointer.type.name)} points to a type with no size: cast it")
        return to._replace(offset=to.offset + elements * of.bits // 8)

    def _unary(self, op: str, datum: Datum) -> Datum:
        if op == "*":
            return self._index("", datum, Number(0, INT).datum())
        if op == "sizeof":
            return Number(datum.width // 8, ULONG).datum()
        if op == "!":
            return Number(not self._truth(datum), BOOL).datum()
        if op != "&":
            return arithmetic.unary(op, self._scalar(datum)).datum()
        if not isinstance(home := datum.home, Address) or datum.field_bits:
            raise Refused("that has no address: it is a value, a bit field, or kept in a register")
        return self._pointer(datum.type, home._replace(offset=home.offset + datum.start // 8))

    def _cast(self, name: str, datum: Datum) -> Datum:
        to, datum = arithmetic.named(name, self.view.address_bits), self._decayed(datum)
        if to.category is Category.VECTOR:
            raise Refused("a cast gives a scalar or a pointer")
        if datum.type.category is Category.POINTER:
            if to.category is Category.POINTER:
                return self._pointer(to.element, self.view.target(datum))
            return Number(self.view.known(datum).bits, to).datum()
        if to.category is Category.POINTER:
            address = self._integer(datum) % (1 << self.view.address_bits)
            return self._pointer(to.element, self.view.address(address))
        return Number(self._scalar(datum).value, to).datum()

    def _binary(self, op: str, left: Datum, right: Datum) -> Datum:
        if op == "@":
            return self._array(left, self._integer(right))
        left, right = self._decayed(left), self._decayed(right)
        pointers = [each.type.category is Category.POINTER for each in (left, right)]
        if not any(pointers):
            return arithmetic.binary(op, self._scalar(left), self._scalar(right)).datum()
        if op in COMPARISONS or (op == "-" and all(pointers)):
            a, b = (self._integer(self._cast("size_t", each)) for each in (left, right))
            if op in COMPARISONS:
                return Number(COMPARISONS[op](a, b), BOOL).datum()
            return Number((a - b) * 8 // (left.type.element.bits or 8), LONG).datum()
        if op == "+" and pointers[1]:
            left, right = right, left
        if op not in ("+", "-"):
            raise Refused(f"'{op}' does not apply to a pointer")
        steps = self._integer(right) * (1 if op == "+" else -1)
        return self._pointer(left.type.element, self._moved(left, steps))

    def _array(self, first: Datum, count: int) -> Datum:
        if not 0 < count <= _MOST_ELEMENTS or not first.type.bits or first.field_bits:
            raise Refused(f"a slice holds 1 to {_MOST_ELEMENTS:,} whole elements")
        return first._replace(type=array_of(first.type, count))

    def _index(self, _: str, datum: Datum, index: Datum) -> Datum:
        at, of = self._integer(index), datum.type
        if of.category is Category.POINTER:
            return Datum(of.element, self._moved(datum, at))
        if of.category not in SEQUENCES:
            raise Refused(f"a value of type {printable(of.name)} has no elements")
        if at < 0 or (at >= datum.length and (datum.length or isinstance(datum.home, Contents))):
            raise Refused(f"there is no element {at} in {printable(of.name)}")
        return datum.element(at)

    def _slice(self, _: str, datum: Datum, start: Datum, end: Datum | None = None) -> Datum:
        first, at = self._index("", datum, start), self._integer(start)
        if end:
            count = self._integer(end) - at
            if count > 0:
                self._index("", datum, Number(at + count - 1, LONG).datum())
        elif datum.length or not isinstance(home := first.home, Address):
            count = datum.length - at
        else:  # up to the end of what it points into
            left = self.view.allocations[home.allocation].size - home.offset
            count = min((left * 8 - first.start) // (first.width or 8), _MOST_ELEMENTS)
        return self._array(first, count)

    def _member(self, name: str, datum: Datum) -> Datum:
        if datum.type.category is Category.POINTER:
            datum = self._unary("*", datum)
        of = datum.type
        if found := _member(datum, name):
            return found
        if of.category is not Category.VECTOR or not (picked := _components(name, datum.length)):
            members = ", ".join(printable(each.name) for each in of.members[:12] if each.name)
            others = f"; it has {members}" if members else ""
            raise Refused(f"{printable(of.name)} has no member {quoted(name)}{others}")
        if len(picked) == 1:
            return datum.element(picked[0])
        contents, width = Contents(), of.element.bits or 0
        for at, index in enumerate(picked):
            part = self.view.contents(datum.element(index))
            contents = contents.with_part(at * width, width, part)
        return Datum(vector_of(of.element, len(picked)), contents)
