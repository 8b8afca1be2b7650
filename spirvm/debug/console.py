"""Carries out a line of the debugger's language, for a terminal, a script or an editor."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import NamedTuple

from spirvm.debug import views
from spirvm.debug.errors import Refused
from spirvm.debug.expressions import parse
from spirvm.debug.goals import Path
from spirvm.debug.scope import BY_DIMENSION, BY_LANE
from spirvm.debug.session import Interrupted, Session
from spirvm.debug.stops import Item, Reason, Stop
from spirvm.diagnostics import Error
from spirvm.diagnostics.text import printable, quoted
from spirvm.ir.decode.debug_types import Category
from spirvm.memory.source_values import Datum

Lines = Iterable[str]


class Command(NamedTuple):
    name: str
    usage: str  # of its arguments; empty if it takes none
    aliases: tuple[str, ...]
    repeats: bool  # whether an empty line at a terminal runs it again
    run: Callable[["Console", str], Lines]

    @property
    def summary(self) -> str:
        return (self.run.__doc__ or "").partition("\n")[0]


def command(
    name: str, usage: str = "", *aliases: str, repeats: bool = False
) -> Callable[[Callable[["Console", str], Lines]], Command]:
    """The function gives the lines to show, and its docstring is the command's help."""
    return lambda run: Command(name, usage, aliases, repeats, run)


def whole_number(text: str, default: int | None = None, lowest: int = 0) -> int:
    if not text and default is not None:
        return default
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) < lowest:
        raise Refused(f"expected a number from {lowest} up, and found {quoted(text)}")
    return int(text)


def with_form(text: str) -> tuple[str, str]:
    """An expression, and the letter of the `/x` before it."""
    if not (match := re.match(r"/(\w*)\s*", text)):
        return text, ""
    if match[1] not in [*"xtodufc"]:
        raise Refused("a format is one of /x, /t, /o, /d, /u, /f and /c")
    return text[match.end() :], match[1]


class Console:
    def __init__(
        self,
        session: Session,
        commands: Iterable[Command],
        say: Callable[[str], None],
        emit: Callable[[bytes], None],
    ) -> None:
        """`emit` takes what the kernel prints."""
        self.session, self.say, self.emit = session, say, emit
        self.commands = {each.name: each for each in commands}
        self.displays: dict[int, str] = {}
        self.listed: tuple[str, int] | None = None  # the file and the line that `list` goes on at
        self.found: Stop | None = None  # the last finding, for its other side
        self.is_over = False
        self._warned: set[str] = set()

    def find(self, line: str) -> tuple[Command, str]:
        """A command may be cut short while that leaves no doubt."""
        match = re.match(r"([\w-]*)\s*(.*)", line.strip(), re.DOTALL)
        assert match
        word, rest = match.groups()
        commands = self.commands.values()
        exact = [each for each in commands if word in (each.name, *each.aliases)]
        fitting = exact or [each for each in commands if word and each.name.startswith(word)]
        if len(fitting) == 1:
            return fitting[0], rest
        close = [each.name for each in fitting] or get_close_matches(word, self.commands)
        advice = f"did you mean {' or '.join(close)}?" if close else "`help` lists them"
        raise Refused(f"there is no command {quoted(word or line.strip())}; {advice}")

    def execute(self, line: str) -> None:
        """Raises Error, after which the session can go on."""
        if not line.strip() or line.lstrip().startswith("#"):
            return
        found, rest = self.find(line)
        if rest and not found.usage:
            raise Refused(f"{found.name} takes no argument")
        if not rest and found.usage[:1] not in ("", "["):
            raise Refused(f"usage: {found.name} {found.usage}")
        try:
            self._show(found.run(self, rest))
        except Interrupted:
            self._show(self.stopped(self.session.stop))

    def _show(self, lines: Lines) -> None:
        for line in lines:
            self.say(line)
        for file in sorted(self.session.sources.changed - self._warned):
            self._warned.add(file)
            self.say(f"warning: {printable(file)} has changed since the module was compiled")

    def item(self, text: str) -> Item:
        if not re.fullmatch(r"\(?\s*[0-9]{1,20}(\s*[, ]\s*[0-9]{1,20}){0,2}\s*\)?", text):
            raise Refused(f"{quoted(text)} is not a global id, such as 7 or 3,2")
        return self.session.item_at([*map(int, re.findall("[0-9]+", text))])

    def evaluate(self, text: str) -> Datum:
        return self.session.scope().evaluate(parse(text))

    def value_line(self, text: str) -> str:
        text, form = with_form(text)
        scope, tree = self.session.scope(), parse(text)
        value = scope.view.text(scope.evaluate(tree), views.MOST_NUMBERS, form)
        is_passed = any(v.is_entry_value and v.name in tree.names() for v in scope.variables)
        return f"{printable(text, 400)} = {value}" + " (as passed)" * is_passed

    def stopped(
        self, stop: Stop, origin: tuple[Item, Path] | None = None, by_instruction: bool = False
    ) -> Iterator[str]:
        """A step from an `origin` in the same frame needs no heading."""
        session, self.listed = self.session, None
        self.found = stop if stop.finding else self.found
        self.flush_printed()
        stays = origin and stop.reason is Reason.STEP and origin[0] == session.item
        path = session.point().path[: -session.frame or None] if stays else ()
        if origin and [each.frame for each in origin[1]] == [each.frame for each in path]:
            yield from views.here(session, by_instruction)
        else:
            yield from views.stop_lines(session, stop, by_instruction)
        for number, text in self.displays.items() if stop.reason is not Reason.END else ():
            with suppress(Refused):  # it is not in scope here
                yield f"{number}: {self.value_line(text)}"

    def flush_printed(self) -> None:
        if printed := self.session.printed:
            self.emit(bytes(printed) + b"\n" * (not printed.endswith(b"\n")))
            printed.clear()

    def completions(self, line: str) -> list[str]:
        """What the last word of a line may become."""
        word = re.search(r"[\w-]*$" if " " not in line.lstrip() else r"\w*$", line[-400:])
        assert word
        before = line[: len(line) - len(word[0])]
        try:
            choices = [*self._choices(before)]
        except Error:
            return []
        return sorted({each for each in choices if each.startswith(word[0]) and each.isprintable()})

    def _choices(self, before: str) -> Iterator[str]:
        if before.strip() in ("", "help"):
            yield from self.commands
            return
        found, rest = self.find(before)
        if owner := re.search(r"([\w.\[\]]+?)(\.|->)$", rest):
            of = self.evaluate(owner[1]).type
            of = of.element if of.category is Category.POINTER else of
            yield from (member.name for member in of.members if member.name)
            yield from "xyzw"[: of.counts[0]] if of.category is Category.VECTOR else ()
        elif not rest and "|" in found.usage:
            yield from re.findall(r"[a-z]{2,}", found.usage)
        elif "LOCATION" in found.usage and " if " not in before:
            yield from self.session.program.function_names.values()
        elif "EXPR" in found.usage:
            yield from (*self.session.scope().visible, *BY_DIMENSION, *BY_LANE)
