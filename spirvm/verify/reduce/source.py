"""Shrinks OpenCL C source while a test holds. It knows brackets and semicolons, not grammar."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

MOST_LINES = 30
_CONTEXT = 3  # tokens on each side, by which an edit is known again after others
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|(\#(?:\\\r?\n|/\*.*?\*/|[^\n])*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
    r"|\.?\d(?:[eEpP][-+]|[\w.])*|\w+|<<=|>>=|\.\.\.|->|::|\+\+|--|<<|>>|&&|\|\||[-+*/%&|^<>=!]=|\S)",
    re.DOTALL,
)
_TYPE = re.compile(r"(u?(char|short|int|long)|bool|half|float|double)\d*")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_HEADS = ("if", "for", "while", "switch")
_BINARY = set("|| && | ^ & == != < <= > >= << >> + - * / % ? : ,".split())
_ASSIGNMENTS = {f"{op}=" for op in ("", *"+-*/%&|^", "<<", ">>")}
_KEYWORDS = {*_HEADS, "return", "else", "do", "case"}
_NEEDLESS = ("static", "volatile", "private", "inline", "else", "!", "~")


class Edit(NamedTuple):
    start: int
    end: int
    tokens: Sequence[str] = ()


def _is_name(token: str) -> bool:
    return token.isidentifier() and token not in _KEYWORDS


class Text:
    """A directive is one token, and comments are dropped."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self.ends = list(range(1, len(tokens) + 1))  # past each token, and all that it opens
        opened: list[int] = []
        for at, token in enumerate(tokens):
            if token in _CLOSERS:
                opened.append(at)
            elif opened and token == _CLOSERS[tokens[opened[-1]]]:
                self.ends[opened.pop()] = at + 1

    @classmethod
    def of(cls, source: str) -> "Text":
        return cls([token for token in _TOKEN.findall(source) if token])

    def __getitem__(self, at: int) -> str:
        return self.tokens[at] if 0 <= at < len(self.tokens) else ""

    def edited(self, edit: Edit) -> "Text":
        return Text([*self.tokens[: edit.start], *edit.tokens, *self.tokens[edit.end :]])

    def outermost(self, start: int, end: int) -> Iterator[int]:
        while start < end:
            yield start
            start = self.ends[start]

    def is_block(self, at: int) -> bool:
        """As against an initialiser."""
        if self[at] != "{":
            return False
        inside = set(self.tokens[at : self.ends[at]]) - {"{", "}"}
        return not inside or not inside.isdisjoint((";", *_HEADS))

    def statements(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        for at in self.outermost(start, end):
            after = self.ends[at]
            whole = self[at] == ";" or self[at][0] == "#" or self.is_block(at)
            tail = self[after] in ("else", ";") or (self[start], self[after]) == ("do", "while")
            if (whole and not tail) or after >= end:
                yield start, after
                start = after

    def size(self) -> tuple[int, int]:
        return len(self.tokens), sum(len(t) + t.isidentifier() for t in self.tokens)


def _unwrappings(text: Text) -> Iterator[Edit]:
    for at, token in enumerate(text.tokens):
        after = text.ends[at + 1] if at + 1 < len(text.tokens) else at
        if token in (*_HEADS, "_Pragma", "__attribute__") and text[at + 1] == "(":
            yield Edit(at, after)
            if text[after] == "{" and text[text.ends[after]] == "else":
                yield Edit(at, text.ends[after] + 1)
        elif token == "else" and text[at + 1] == "{":
            yield Edit(at, after)
        elif token == "do" and text[after] == "while":
            yield Edit(at, text.ends[after + 1] + 1, text.tokens[at + 1 : after])
        elif text.is_block(at) and text[at - 1] in (";", "{", "}", ":"):
            yield Edit(at, text.ends[at], text.tokens[at + 1 : text.ends[at] - 1])
        elif token == "case" and ":" in text.tokens[at:]:
            yield Edit(at, text.tokens.index(":", at) + 1)
        elif token in _NEEDLESS:
            yield Edit(at, at + 1)


def _operands(text: Text, start: int, end: int) -> list[tuple[int, int]]:
    spans, is_after_operand = [], False
    for at in text.outermost(start, end):
        if text[at] in _BINARY and is_after_operand:
            spans.append((start, at))
            start = at + 1
        is_after_operand = text[at] not in _BINARY
    return [*spans, (start, end)]


def _simpler(text: Text, start: int, end: int, inside: tuple[int, int]) -> Iterator[Edit]:
    """An expression becomes a constant or one operand, or loses one."""
    yield from (Edit(start, end, [digit]) for digit in "01")
    operands = _operands(text, *inside)
    yield from (Edit(start, end, text.tokens[first:last]) for first, last in operands)
    if len(operands) > 2:
        yield from (Edit(first - 1, last) for first, last in reversed(operands[1:]))


def _simplifications(text: Text) -> Iterator[Edit]:
    for at, token in enumerate(text.tokens):
        inside = at + 1, text.ends[at] - 1
        if token in _ASSIGNMENTS or token == "return":
            rest = text.outermost(at + 1, len(text.tokens))
            end = next((n for n in rest if text[n] in (";", ",", ")", "]", "}")), at + 1)
            yield from _simpler(text, at + 1, end, (at + 1, end))
            if token == "=":
                yield Edit(at, end)
        elif token == "(" and text[at - 1] not in _HEADS:
            if text[text.ends[at]] != "{":  # or these are a function's parameters
                yield Edit(at, text.ends[at])  # a cast
                yield from _simpler(text, at - _is_name(text[at - 1]), text.ends[at], inside)
                if _is_name(text[at - 1]):
                    for first, last in _operands(text, *inside):
                        yield Edit(first, last, ["0"])
        elif token in _CLOSERS and not text.is_block(at) and text[at - 1] != "for":
            yield from _simpler(text, *inside, inside)
        elif token == "," and _is_name(text[at + 1]) and text[at + 2] in (",", ";"):
            yield Edit(at, at + 2)


def _joined(tokens: Sequence[str]) -> str:
    line, last, is_prefix = "", "", True
    for at, token in enumerate(tokens):
        tight = token in (",", ";", ")", "]", "[", ".", "->") or last in ("(", "[", ".", "->")
        tight |= token in ("(", "++", "--") and _is_name(last)
        tight |= is_prefix and (token in ("(", "*") or token[0].isalnum() or not last)
        line += " " * (not tight) + token
        after_type = bool(_TYPE.fullmatch(last))
        after_operand = (last[:1].isalnum() and last not in _KEYWORDS) or last in (
            ")",
            "]",
            "++",
            "--",
        )
        is_cast = token == ")" and after_type and tokens[max(at - 2, 0)] == "("
        is_sign = token in ("-", "*", "&") and (after_type or not after_operand)
        last, is_prefix = token, token in ("!", "~") or is_cast or is_sign
    return line


def _lines(text: Text, start: int, end: int, depth: int, deepest: int) -> Iterator[str]:
    indent = "    " * depth
    for first, last in text.statements(start, end):
        for at in text.outermost(first, last):
            directives = any(token[0] == "#" for token in text.tokens[at : text.ends[at]])
            if text[at][0] == "#":
                yield from [indent + _joined(text.tokens[first:at])] * (first < at) + [text[at]]
                first = at + 1
            elif text.ends[at] > at + 1 and (directives or (depth < deepest and text.is_block(at))):
                yield indent + _joined(text.tokens[first : at + 1])
                yield from _lines(text, at + 1, text.ends[at] - 1, depth + 1, deepest)
                first = text.ends[at] - 1
        if first < last:
            yield indent + _joined(text.tokens[first:last])


def laid_out(text: Text) -> str:
    """A statement to a line, but inner blocks share theirs if that brings it within MOST_LINES."""
    layouts = ([*_lines(text, 0, len(text.tokens), 0, deepest)] for deepest in (9, 3, 2, 1, 0))
    first = next(layouts)
    fitting = (lines for each in ([first], layouts) for lines in each if len(lines) <= MOST_LINES)
    return "\n".join(next(fitting, first)) + "\n"


class SourceReducer:
    """`best` has always passed the test, so a run may be interrupted, and `holds` may raise."""

    def __init__(self, source: str, holds: Callable[[str], bool]) -> None:
        self.best, self.tests = source, 0
        self._text, self._holds = Text.of(source), holds
        self._failed: set[int] = set()

    def _adopt(self, text: Text) -> bool:
        if (key := hash(tuple(text.tokens))) in self._failed:
            return False
        source = laid_out(text)
        self.tests += 1
        if not self._holds(source):
            self._failed.add(key)
            return False
        self.best, self._text = source, text
        return True

    def _remove_statements(self, opener: int | None = None) -> None:
        """From a block: long runs, then each one or else what it holds.

        It works backwards, so uses go before declarations and no index that it holds moves.
        """

        def statements() -> list[tuple[int, int]]:
            if opener is None:
                return list(self._text.statements(0, len(self._text.tokens)))
            return list(self._text.statements(opener + 1, self._text.ends[opener] - 1))

        length = len(statements())
        while (length := length // 2) > 1:
            spans = statements()
            for last in range(len(spans), length - 1, -length):
                self._adopt(self._text.edited(Edit(spans[last - length][0], spans[last - 1][1])))
        for start, end in reversed(statements()):
            if not self._adopt(self._text.edited(Edit(start, end))):
                for at in [*filter(self._text.is_block, self._text.outermost(start, end))][::-1]:
                    self._remove_statements(at)

    def _sweep(self, edits_of: Callable[[Text], Iterator[Edit]], needed: set[object]) -> None:
        """After a success it goes on from the same place in the list, and does not start over."""
        edits, at = list(edits_of(self._text)), 0
        while at < len(edits):
            start, end, tokens = edits[at]
            text = self._text.edited(edits[at])
            key = (*self._text.tokens[max(start - _CONTEXT, 0) : end + _CONTEXT], "", *tokens)
            if key not in needed and text.size() < self._text.size() and self._adopt(text):
                passed = edits[:at]
                edits = list(edits_of(text))
                pairs = enumerate(zip(passed, edits, strict=False))
                at = next((n for n, (a, b) in pairs if a.start != b.start), len(passed))
            else:
                needed.add(key)
                at += 1

    def run(self) -> None:
        """A removal may work once another has. An expression that was needed is left alone."""
        before, needed = None, set[object]()
        self._adopt(self._text)
        while before != self.best:
            before = self.best
            self._remove_statements()
            self._sweep(_unwrappings, set())
            self._remove_statements()
            self._sweep(_simplifications, needed)
