"""Parses the debugger's expressions: those of C that change nothing, slices, and `%id`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from spirvm.debug.errors import Refused
from spirvm.diagnostics.text import quoted
from spirvm.ir.decode.debug_types import built_in_type

_TOKEN = re.compile(
    r"\s*(0[xX][0-9a-fA-F]+\w*|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\w*|\w+|'[^'\\]'"
    r"|->|<<|>>|[<>=!]=|&&|\|\||\S)"
)
_LEVELS = "|| && | ^ & ==,!= <,<=,>,>= <<,>> @ +,- *,/,%".split()  # the loosest first
_BINDING = {op: level for level, ops in enumerate(_LEVELS) for op in ops.split(",")}
_QUALIFIERS = re.compile(r"(__)?(global|local|private|constant|generic)|const|volatile")
_MOST_TOKENS, _DEEPEST = 200, 40


class Tree(NamedTuple):
    """`kind` is number, name, id, call, cast, member, index, slice, unary, binary or choice."""

    kind: str
    text: str = ""
    operands: tuple["Tree", ...] = ()

    def names(self) -> Iterator[str]:
        if self.kind == "name":
            yield self.text
        for operand in self.operands:
            yield from operand.names()


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens, self.at, self.depth = _TOKEN.findall(text), 0, 0
        if len(self.tokens) > _MOST_TOKENS or len(text) > 20 * _MOST_TOKENS:
            raise Refused("the expression is too long")

    def peek(self) -> str:
        return self.tokens[self.at] if self.at < len(self.tokens) else ""

    def accept(self, *tokens: str) -> str:
        if (token := self.peek()) not in tokens:
            return ""
        self.at += 1
        return token

    def unexpected(self, wanted: str) -> Refused:
        if self.peek() == "=":
            return Refused("the debugger changes no value, so that a launch can be replayed")
        found = quoted(self.peek()) if self.peek() else "the end"
        return Refused(f"expected {wanted} in the expression, and found {found}")

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"'{token}'")

    def word(self, wanted: str) -> str:
        if not re.fullmatch(r"\w+", self.peek()):
            raise self.unexpected(wanted)
        return self.accept(self.peek())

    def expression(self) -> Tree:
        tree = self.binary(0)
        if self.accept("?"):
            yes = self.expression()
            self.expect(":")
            return Tree("choice", "", (tree, yes, self.expression()))
        return tree

    def binary(self, loosest: int) -> Tree:
        tree = self.unary()
        while _BINDING.get(self.peek(), -1) >= loosest:
            op = self.accept(self.peek())
            tree = Tree("binary", op, (tree, self.binary(_BINDING[op] + 1)))
        return tree

    def unary(self) -> Tree:
        self.depth += 1
        if self.depth > _DEEPEST:
            raise Refused("the expression is nested too deeply")
        if op := self.accept("-", "+", "!", "~", "*", "&", "sizeof"):
            tree = Tree("unary", op, (self.unary(),))
        elif name := self.cast():
            tree = Tree("cast", name, (self.unary(),))
        else:
            tree = self.postfix(self.primary())
        self.depth -= 1
        return tree

    def cast(self) -> str:
        if self.peek() != "(" or ")" not in self.tokens[self.at :]:
            return ""
        end = self.tokens.index(")", self.at)
        words = [each for each in self.tokens[self.at + 1 : end] if not _QUALIFIERS.fullmatch(each)]
        name = re.sub(r"^unsigned(?=\*|$)", "uint", "".join(words)).replace("unsigned", "u")
        if not built_in_type(name, 64):
            return ""
        self.at = end + 1
        return name

    def primary(self) -> Tree:
        if self.accept("("):
            tree = self.expression()
            self.expect(")")
            return tree
        if self.accept("%"):
            return Tree("id", self.word("an id"))
        if re.match(r"\.?[0-9]|'.'", self.peek()) or self.peek() in ("true", "false", "NULL"):
            return Tree("number", self.accept(self.peek()))
        name = self.word("a value")
        if not self.accept("("):
            return Tree("name", name)
        arguments = () if self.peek() == ")" else (self.expression(),)
        self.expect(")")
        return Tree("call", name, arguments)

    def postfix(self, tree: Tree) -> Tree:
        while op := self.accept(".", "->", "["):
            if op == "[":
                tree = self.subscript(tree)
            else:
                tree = Tree("member", self.word("a member's name"), (tree,))
        return tree

    def subscript(self, tree: Tree) -> Tree:
        first = Tree("number", "0") if self.peek() == ":" else self.expression()
        if not self.accept(":"):
            tree = Tree("index", "", (tree, first))
        elif self.peek() == "]":
            tree = Tree("slice", "", (tree, first))
        else:
            tree = Tree("slice", "", (tree, first, self.expression()))
        self.expect("]")
        return tree


def parse(text: str) -> Tree:
    parser = _Parser(text)
    tree = parser.expression()
    if parser.peek():
        raise parser.unexpected("an operator")
    return tree
