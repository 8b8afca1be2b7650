"""Reads types and expressions. The oracle builds no tree: reading a construct makes its code."""

import re
from collections import ChainMap

from spirvm.verify.hunt.oracle import expressions
from spirvm.verify.hunt.oracle.built_ins import CONSTANTS, built_in
from spirvm.verify.hunt.oracle.expressions import Expression, assignment, binary, literal, unary
from spirvm.verify.hunt.oracle.machine import Function
from spirvm.verify.hunt.oracle.types import (
    DOUBLE,
    FLOAT,
    INT,
    NUMBERS,
    VOID,
    Array,
    NoResult,
    Number,
    Pointer,
    Record,
    Type,
    require,
)

_IGNORED = re.compile(r'//.*|/\*(?s:.*?)\*/|^\s*#\s*pragma .*|_Pragma\s*\(\s*"[^"]*"\s*\)', re.M)
_TOKEN = re.compile(r"\d[\w.]*|\w+|<<=|>>=|->|\+\+|--|<<|>>|&&|\|\||[-+*/%&|^<>=!]=|\S")
_QUALIFIERS = set("const volatile restrict static kernel global local constant private".split())
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS) for op in ops.split()}
_ASSIGNMENTS = {f"{op}=" for op in ("", *"+-*/%&|^", "<<", ">>")}
_LARGEST_ARRAY = 1 << 16


def _number(text: str) -> Expression:
    if found := re.fullmatch(r"(\d+\.\d*)(f?)", text):
        type = FLOAT if found[2] else DOUBLE
        return literal(type, type.held(float(found[1])))
    if found := re.fullmatch(r"(0x[\da-f]+|0|[1-9]\d*)(u?)(l?)", text.lower()):
        value = int(found[1], 0)
        signs = [False] if found[2] else [True, False] if "x" in found[1] else [True]
        for type in (Number(bits, s) for bits in (32, 64)[len(found[3]) :] for s in signs):
            if value <= type.most:
                return literal(type, value)
    raise NoResult(f"{text} is no number")


class Reader:
    def __init__(self, source: str) -> None:
        self.tokens: list[str] = [*_TOKEN.findall(_IGNORED.sub("", source)), "", ""]
        self.at = 0
        self.names: ChainMap[str, Expression] = ChainMap()
        self.functions: dict[str, Function] = {}
        self.records: dict[str, Record] = {}

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.at + ahead]

    def take(self) -> str:
        require(self.peek(), "the source ends too soon")
        self.at += 1
        return self.peek(-1)

    def accept(self, token: str) -> bool:
        return self.peek() == token and bool(self.take())

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            require(self.accept(token), f"{token} is expected")

    def name(self) -> str:
        require(self.peek().isidentifier() and not self.starts_type(), "a name is expected")
        return self.take()

    def starts_type(self, ahead: int = 0) -> bool:
        token = self.peek(ahead)
        others = ("void", "struct", "union", "__attribute__")
        return token in NUMBERS or token in _QUALIFIERS or token in others

    def qualifiers(self) -> set[str]:
        """With any attributes. Only `packed` changes a result."""
        found = set()
        while self.peek() in _QUALIFIERS or self.peek() == "__attribute__":
            if self.accept("__attribute__"):
                self.expect("(", "(")
                found.add(self.name())
                self.expect(")", ")")
            else:
                found.add(self.take())
        return found

    def _record(self, is_union: bool) -> Record:
        packed = "packed" in self.qualifiers()
        record = self.records.setdefault(self.name(), Record(is_union))
        if self.accept("{"):
            members = []
            while not self.accept("}"):
                members.append(self.declarator(self.specifiers()[0]))
                self.expect(";")
            record.lay_out(members, packed)
        return record

    def specifiers(self) -> tuple[Type, set[str]]:
        qualifiers, token = self.qualifiers(), self.take()
        type: Type = VOID
        if token in ("struct", "union"):
            type = self._record(token == "union")
        elif token != "void":
            require(token in NUMBERS, "a type is expected")
            type = NUMBERS[token]
        return type, qualifiers | self.qualifiers()

    def _pointers(self, type: Type) -> Type:
        while self.accept("*"):
            type = Pointer(type)
            self.qualifiers()
        return type

    def constant(self) -> int:
        if (value := self.conditional().literal) is None:
            raise NoResult("a literal is expected")
        return value

    def declarator(self, type: Type) -> tuple[str, Type]:
        type, name, counts = self._pointers(type), self.name(), []
        while self.accept("["):
            counts.append(self.constant())
            self.expect("]")
        for count in reversed(counts):
            type = Array(type, count)
            require(0 < type.size <= _LARGEST_ARRAY, "an array of a bad size")
        return name, type

    def _arguments(self) -> list[Expression]:
        found: list[Expression] = []
        while not self.accept(")"):
            self.expect(*[","] * bool(found))
            found.append(self.assignment())
        return found

    def _primary(self) -> Expression:
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if self.peek()[:1].isdigit():
            return _number(self.take())
        name = self.name()
        if self.accept("("):
            if name in self.functions:
                return expressions.call(self.functions[name], self._arguments())
            return built_in(name, self._arguments())
        require(name in self.names or name in CONSTANTS, f"{name} is not declared")
        return self.names.get(name) or literal(INT, CONSTANTS[name])

    def _postfix(self, of: Expression) -> Expression:
        while self.peek() in ("[", ".", "->", "++", "--"):
            match self.take():
                case "[":
                    of = expressions.subscript(of, self.expression())
                    self.expect("]")
                case ".":
                    of = expressions.member(of, self.name())
                case "->":
                    of = expressions.member(unary("*", of), self.name())
                case token:
                    of = assignment(token[0], of, literal(INT, 1), gives_old=True)
        return of

    def _starts_cast(self) -> bool:
        return self.peek() == "(" and self.starts_type(1)

    def _unary(self) -> Expression:
        if self._starts_cast():
            self.take()
            type = self._pointers(self.specifiers()[0])
            self.expect(")")
            if isinstance(type, Number) and type.count > 1 and not self._starts_cast():
                if self.accept("("):
                    return self._postfix(expressions.vector(type, self._arguments()))
            return expressions.cast(type, self._unary())
        if self.peek() in ("++", "--"):
            return assignment(self.take()[0], self._unary(), literal(INT, 1))
        if self.peek() in ("+", "-", "~", "!", "*", "&"):
            return unary(self.take(), self._unary())
        return self._postfix(self._primary())

    def _binary(self, level: int) -> Expression:
        left = self._unary()
        while _PRECEDENCE.get(self.peek(), -1) >= level:
            op = self.take()
            left = binary(op, left, self._binary(_PRECEDENCE[op] + 1))
        return left

    def conditional(self) -> Expression:
        test = self._binary(0)
        if not self.accept("?"):
            return test
        yes = self.expression()
        self.expect(":")
        return expressions.conditional(test, yes, self.conditional())

    def assignment(self) -> Expression:
        left = self.conditional()
        if self.peek() in _ASSIGNMENTS:
            return assignment(self.take()[:-1], left, self.assignment())
        return left

    def expression(self) -> Expression:
        left = self.assignment()
        while self.accept(","):
            left = binary(",", left, self.assignment())
        return left
