"""The frames and variables of one stop, under the numbers by which the client asks for them."""

import os
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from spirvm.debug import views
from spirvm.debug.dap.wire import Body
from spirvm.debug.errors import Refused
from spirvm.debug.expressions import Tree
from spirvm.debug.scope import Scope
from spirvm.debug.session import Session
from spirvm.debug.stops import Item
from spirvm.diagnostics.names import function_name
from spirvm.diagnostics.text import printable
from spirvm.ir.decode.debug_types import Category, array_of
from spirvm.ir.ssa import Activation, Function
from spirvm.memory.source_values import Address, Datum, Unreadable

_MOST_CHILDREN = 10_000  # in one answer
_MOST_PARTS = 1 << 20  # that are searched for a name


class Container(NamedTuple):
    """`children` takes the first and one past the last that are wanted."""

    children: Callable[[int, int], Iterator[Body]]
    parts: Callable[[], Iterator[tuple[str, Datum]]] | None = None
    item: Item | None = None
    is_indexed: bool = False


def _pointee(scope: Scope, datum: Datum) -> Datum:
    """A pointer opens to the elements from there to the end of its allocation."""
    of = datum.type.element
    if datum.type.category is not Category.POINTER or not of.bits:
        return datum
    try:
        to: Address = scope.view.target(datum)
    except Unreadable:
        return datum
    count = (scope.view.allocations[to.allocation].size - to.offset) * 8 // of.bits
    if to.offset < 0 or count < 1:
        return datum
    return Datum(of if count == 1 and of.members else array_of(of, count), to)


class Handles:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._frames: dict[int, tuple[Item, int]] = {}
        self._containers: dict[int, Container] = {}
        self._texts: list[Function | str] = []  # a source reference is an index plus 1
        self._last = 0

    def forget(self) -> None:
        """The launch has moved. No number is used again."""
        self._frames, self._containers = {}, {}

    def _number(self) -> int:
        self._last += 1
        return self._last

    def frame(self, number: int) -> tuple[Item, int]:
        if number not in self._frames:
            raise Refused("there is no such frame at this stop")
        return self._frames[number]

    def container(self, number: int) -> Container:
        if number not in self._containers:
            raise Refused("there is no such variable at this stop")
        return self._containers[number]

    def _contain(self, container: Container) -> int:
        self._containers[number := self._number()] = container
        return number

    def children(self, number: int, start: int, count: int) -> list[Body]:
        start, count = max(start, 0), count if 0 < count < _MOST_CHILDREN else _MOST_CHILDREN
        return [*self.container(number).children(start, start + count)]

    def part(self, number: int, name: str) -> tuple[Item, Datum]:
        container = self.container(number)
        if container.item and container.parts:
            for own, datum in islice(container.parts(), _MOST_PARTS):
                if own == name:
                    return container.item, datum
        raise Refused("that cannot be watched from here; use `watch` in the debug console")

    def text_of(self, reference: int) -> Function | str:
        """A function, for its instructions; or a file that the module embeds."""
        if not 0 < reference <= len(self._texts):
            raise Refused("there is no such source")
        return self._texts[reference - 1]

    def _served(self, name: str, text: Function | str) -> Body:
        if text not in self._texts:
            self._texts.append(text)
        return {"name": printable(name), "sourceReference": self._texts.index(text) + 1}

    def _position(self, activation: Activation) -> tuple[Body, int, int]:
        """The source, line and column. Where there is no text, instructions stand in."""
        (site, node, _), sources = activation, self.session.sources
        if site.file and site.line and sources.lines(site.file):
            name = os.path.basename(site.file)
            if not sources.is_on_disk(site.file):
                return self._served(name, site.file), site.line, site.column or 1
            source = {"name": printable(name), "path": os.path.abspath(site.file)}
            return source, site.line, site.column or 1
        assert node.function
        line = sum(each <= node.index for each in sources.positions(node.function))
        return self._served(f"{function_name(node.function.name)}.spvasm", node.function), line, 1

    def stack(self, item: Item, first_line: int, first_column: int) -> list[Body]:
        """The client says how it numbers the first line and column."""
        place, frames = self.session.state.place(item), list[Body]()
        for frame, activation in enumerate(place.point.stack if place else ()):
            self._frames[number := self._number()] = item, frame
            source, line, column = self._position(activation)
            name = printable(function_name(activation.site.function))
            position = {"line": line - 1 + first_line, "column": column - 1 + first_column}
            frames.append({"id": number, "name": name, "source": source, **position})
        return frames

    def described(
        self, scope: Scope, item: Item, datum: Datum, form: str = ""
    ) -> dict[str, object]:
        """The fields that a variable and the result of an expression share, and its `value`."""
        inside, reference = _pointee(scope, datum), 0

        def children(start: int, end: int) -> Iterator[Body]:
            elements = ((f"[{at}]", inside.element(at)) for at in range(inside.length)[start:end])
            for name, part in elements if inside.length else [*inside.parts()][start:end]:
                yield {"name": printable(name), **self.described(scope, item, part, form)}

        if inside.length or inside.type.members:
            reference = self._contain(Container(children, inside.parts, item, bool(inside.length)))
        return {
            "value": scope.view.text(datum, 16, form),
            "type": printable(datum.type.name),
            "variablesReference": reference,
            **({"indexedVariables": inside.length} if inside.length else {}),
        }

    def _own(self, item: Item, frame: int, parameters: bool) -> Container:
        scope = self.session.scope(item, frame)
        chosen = [each for each in scope.variables if each.is_parameter == parameters]

        def parts() -> Iterator[tuple[str, Datum]]:
            return ((each.name, scope.view.variable(each)) for each in chosen)

        def children(start: int, end: int) -> Iterator[Body]:
            for each in chosen[start:end]:
                name, value = printable(each.name), views.variable_value(scope, each)
                fields = self.described(scope, item, scope.view.variable(each))
                yield {"name": name, "evaluateName": name, **fields, "value": value}

        return Container(children, parts, item)

    def _across(self, item: Item, frame: int, sub_group: bool) -> Container:
        """Each variable opens to its value in every work-item of the group."""
        session = self.session

        def values(name: str) -> Container:
            def children(start: int, end: int) -> Iterator[Body]:
                tree, origin = Tree("name", name), session.scope(item, frame)
                for other in session.work_group(item, sub_group)[start:end]:
                    value = views.value_for(session, origin, other, tree)
                    yield {"name": session.name(other), "value": value, "variablesReference": 0}

            return Container(children)

        def children(start: int, end: int) -> Iterator[Body]:
            for each in session.scope(item, frame).variables[start:end]:
                reference = self._contain(values(each.name))
                yield {"name": printable(each.name), "value": "", "variablesReference": reference}

        return Container(children)

    def scopes(self, number: int) -> list[Body]:
        item, frame = self.frame(number)
        containers = {
            "Locals": self._own(item, frame, False),
            "Arguments": self._own(item, frame, True),
            "Sub-group": self._across(item, frame, True),
            "Work-group": self._across(item, frame, False),
        }
        return [
            {"name": name, "variablesReference": self._contain(each), "expensive": not each.parts}
            | ({"presentationHint": name.lower()} if each.parts else {})
            for name, each in containers.items()
        ]
