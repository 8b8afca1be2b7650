"""Reads declarations and statements. A function becomes a flat list of statements with jumps."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from spirvm.verify.hunt.oracle.expressions import Expression, Place, at, cast, unary
from spirvm.verify.hunt.oracle.machine import UNWRITTEN, Frame, Function, Space, Statement, encode
from spirvm.verify.hunt.oracle.reader import Reader
from spirvm.verify.hunt.oracle.types import (
    BOOL,
    VOID,
    Array,
    Pointer,
    Record,
    Type,
    number,
    parts,
    require,
)

Initialiser = Callable[[Frame], list[int]]  # gives an object's bytes
_END = "return"  # no label of the program's can be a keyword


class Shared(NamedTuple):
    """A variable that is not private."""

    space: Space
    initialiser: Initialiser


class _Switch(NamedTuple):
    cases: dict[int, object]
    default: object


def _zeros(type: Type) -> list[int]:
    """Padding stays unwritten."""
    if not isinstance(type, Array | Record):
        return [0] * type.size
    cells = [UNWRITTEN] * type.size
    for part, offset in parts(type):
        cells[offset : offset + part.size] = _zeros(part)
    return cells


class Program(Reader):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.shared: list[Shared] = []
        self._function: Function | None = None
        self._exits: dict[str, object] = {}  # where `break` and `continue` go
        self._switches: list[_Switch] = []
        self._targets: set[object] = set()
        while self.peek():
            self._declaration()

    @property
    def function(self) -> Function:
        assert self._function
        return self._function

    def _emit(self, statement: Statement) -> None:
        self.function.statements.append(statement)

    def _label(self, label: object) -> None:
        require(label not in self.function.labels, "a label is defined twice")
        self.function.labels[label] = len(self.function.statements)

    def _jump(self, label: object) -> None:
        self._targets.add(label)
        self._emit(lambda _: label)

    def _jump_unless(self, test: Expression, label: object) -> None:
        holds = cast(BOOL, test).value
        self._emit(lambda f: None if holds(f)[0] else label)

    def _evaluate(self, expression: Expression) -> None:
        def statement(frame: Frame) -> None:
            expression.value(frame)

        self._emit(statement)

    @contextmanager
    def _scope(self, **exits: object) -> Iterator[None]:
        before = self.names, self._exits
        self.names, self._exits = self.names.new_child(), self._exits | exits
        yield
        self.names, self._exits = before

    def _initialiser(self, type: Type, nested: bool = False) -> Initialiser:
        if not isinstance(type, Array | Record) or not self.accept("{"):
            if nested and self.peek() == "0" and self.peek(1) == "}":
                self.take()
                return lambda _: _zeros(type)
            value = cast(type, self.assignment()).value
            return lambda f: encode(type, value(f))
        listed = []
        for part, offset in parts(type):
            listed.append((offset, self._initialiser(part, nested=True)))
            if not self.accept(",") or self.peek() == "}":
                break
        self.expect("}")

        def initialise(frame: Frame) -> list[int]:
            cells = _zeros(type)
            for offset, each in listed:
                data = each(frame)
                cells[offset : offset + len(data)] = data
            return cells

        return initialise

    def _bind(self, name: str, type: Type, locate: Callable[[Frame], int]) -> None:
        require(type.size and name not in self.names.maps[0], f"{name} cannot be declared")
        self.names[name] = at(Place(type, locate))

    def _private(self, name: str, type: Type) -> int:
        slot = len(self.function.variables)
        self.function.variables.append(type)
        self._bind(name, type, lambda f: f.variables[slot])
        return slot

    def _variable(self, name: str, type: Type, qualifiers: set[str]) -> None:
        innermost = type
        while isinstance(innermost, Array):
            innermost = innermost.element
        own = set() if isinstance(innermost, Pointer) else qualifiers
        space = Space.LOCAL if "local" in own else Space.PRIVATE if self._function else Space.GLOBAL
        slot = len(self.shared)
        if space is Space.PRIVATE:
            require("static" not in qualifiers, "a static variable in a function")
            slot = self._private(name, type)
        else:
            self._bind(name, type, lambda f: f.item.shared[slot])
        blank = _zeros(type) if space is Space.GLOBAL else [UNWRITTEN] * type.size
        initialiser = self._initialiser(type) if self.accept("=") else lambda _: list(blank)
        if space is not Space.PRIVATE:
            self.shared.append(Shared(Space.CONSTANT if "constant" in own else space, initialiser))
            return

        def statement(frame: Frame) -> None:
            frame.item.memory.find(frame.variables[slot])[0].cells = initialiser(frame)

        self._emit(statement)

    def _define(self, name: str, result: Type) -> None:
        require(not self._function, "a function within a function")
        parameters: list[tuple[str, Type]] = []
        if self.peek(1) == ")":
            self.accept("void")
        while not self.accept(")"):
            self.expect(*[","] * bool(parameters))
            parameters.append(self.declarator(self.specifiers()[0]))
        types = [type for _, type in parameters]
        function = self.functions.setdefault(name, Function(result, types))
        require((function.result, function.parameters) == (result, types), "conflicting types")
        if self.accept(";"):
            return
        self._function, self._targets = function, set()
        with self._scope():
            for each in parameters:
                self._private(*each)
            self._block()
        self._jump(_END)
        self._label(_END)
        require(self._targets <= function.labels.keys(), "a label is missing")
        self._function = None

    def _declaration(self) -> None:
        base, qualifiers = self.specifiers()
        while not self.accept(";"):
            name, type = self.declarator(base)
            if self.accept("("):
                return self._define(name, type)
            self._variable(name, type, qualifiers)
            self.expect(*[","] * (self.peek() != ";"))

    def _block(self) -> None:
        self.expect("{")
        with self._scope():
            while not self.accept("}"):
                self._statement()

    def _parenthesised(self) -> Expression:
        self.expect("(")
        inner = self.expression()
        self.expect(")")
        return inner

    def _if(self) -> None:
        otherwise, end = object(), object()
        self._jump_unless(self._parenthesised(), otherwise)
        self._statement()
        self._jump(end)
        self._label(otherwise)
        if self.accept("else"):
            self._statement()
        self._label(end)

    def _loop(self, keyword: str) -> None:
        top, again, end = object(), object(), object()
        test = step = None
        with self._scope(**{"break": end, "continue": again}):
            if keyword == "while":
                test = self._parenthesised()
            elif keyword == "for":
                self.expect("(")
                self._statement()
                test = None if self.peek() == ";" else self.expression()
                self.expect(";")
                step = None if self.peek() == ")" else self.expression()
                self.expect(")")
            self._label(top)
            if test:
                self._jump_unless(test, end)
            self._statement()
            self._label(again)
            if step:
                self._evaluate(step)
            if keyword == "do":
                self.expect("while")
                self._jump_unless(self._parenthesised(), end)
                self.expect(";")
        self._jump(top)
        self._label(end)

    def _switch(self) -> None:
        selector, switch, end = unary("+", self._parenthesised()), _Switch({}, object()), object()
        labels: dict[int, object] = {}
        self._emit(lambda f: labels.get(selector.value(f)[0], switch.default))
        self._switches.append(switch)
        with self._scope(**{"break": end}):
            self._statement()
        self._switches.pop()
        labels |= {number(selector.type).wrap(case): label for case, label in switch.cases.items()}
        self._label(end)
        self.function.labels.setdefault(switch.default, len(self.function.statements))

    def _return(self) -> None:
        if self.peek() == ";":
            require(self.function.result is VOID, "a function returns nothing")
            return self._jump(_END)
        value = cast(self.function.result, self.expression()).value

        def statement(frame: Frame) -> str:
            frame.result = value(frame)
            return _END

        self._emit(statement)

    def _labelled(self) -> None:
        label: object = self.take()
        if label in ("case", "default"):
            require(self._switches, "a case outside a switch")
            cases, default = self._switches[-1]
            label = cases.setdefault(self.constant(), object()) if label == "case" else default
        self.expect(":")
        self._label(label)
        self._statement()

    def _statement(self) -> None:
        token = self.peek()
        if token == "{":
            return self._block()
        if self.starts_type():
            return self._declaration()
        if token == "case" or (token.isidentifier() and self.peek(1) == ":"):
            return self._labelled()
        if token in ("for", "while", "do"):
            return self._loop(self.take())
        if self.accept("if"):
            return self._if()
        if self.accept("switch"):
            return self._switch()
        if token in ("break", "continue"):
            self._jump(self._exits.get(self.take(), token))
        elif self.accept("goto"):
            self._jump(self.name())
        elif self.accept("return"):
            self._return()
        elif token != ";":
            self._evaluate(self.expression())
        self.expect(";")
