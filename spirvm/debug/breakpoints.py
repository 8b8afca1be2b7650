"""Breakpoints and watchpoints, and which lanes stop at one."""

import os
import re
from itertools import chain, count

from spirvm.debug.errors import Refused
from spirvm.debug.expressions import Tree, parse
from spirvm.debug.scope import Scope
from spirvm.debug.source_program import Point, SourceProgram
from spirvm.debug.state import State
from spirvm.debug.stops import Item, Watch
from spirvm.diagnostics.text import printable, quoted
from spirvm.lanes.lanes import Lanes


class Location:
    """Where a breakpoint is."""

    text = ""

    def frame_at(self, point: Point) -> int | None:
        """The frame that arrives there at a point, counted from the innermost."""
        raise NotImplementedError


class LineLocation(Location):
    def __init__(self, file: str, line: int) -> None:
        self.file, self.line = file, line
        self.text = f"{printable(os.path.basename(file))}:{line}"

    def frame_at(self, point: Point) -> int | None:
        for frame, level in enumerate(reversed(point.path)):
            if level.line == self.line and level.file == self.file:
                return frame if len(point.path) - frame > point.entered[0] else None
        return None


class FunctionLocation(Location):
    """It is named by its symbol, or with any part of its scope and template arguments left out."""

    def __init__(self, program: SourceProgram, wanted: str) -> None:
        self.text, self.symbols = printable(wanted), set()
        for symbol, name in program.function_names.items():
            forms = (symbol, name, re.sub("<.*>$", "", name), re.sub("<[^<>]*>", "", name))
            if any(form == wanted or form.endswith(f"::{wanted}") for form in forms):
                self.symbols.add(symbol)

    def frame_at(self, point: Point) -> int | None:
        for frame, activation in enumerate(point.stack):
            if activation.site.function in self.symbols:
                return frame if len(point.path) - frame > point.entered[1] else None
        return None


class InstructionLocation(Location):
    def __init__(self, position: int, text: str) -> None:
        self.position, self.text = position, text

    def frame_at(self, point: Point) -> int | None:
        return 0 if point.node.index == self.position and not point.is_hidden else None


def find_file(program: SourceProgram, name: str) -> str:
    """The module's name for a source file. It may have been compiled in another folder."""
    files = {level.file for point in program.all_points() for level in point.path if level.file}
    if not files:
        raise Refused("the module has no line numbers: use a function, %ID or *POSITION")
    wanted = os.path.abspath(name).split(os.sep)[::-1]

    def shared(file: str) -> int:
        parts = os.path.normpath(file).split(os.sep)[::-1]
        return len(os.path.commonprefix([parts, wanted]))

    best = max(sorted(files), key=lambda file: (shared(file), file.endswith(name)))
    if not shared(best):
        raise Refused(f"the kernel has no code from the file {quoted(name)}")
    return best


def line_location(program: SourceProgram, file: str, line: int) -> LineLocation:
    """A line with no code gives way to the next that has some."""
    levels = {level for each in program.all_points() if each.is_statement for level in each.path}
    lines = {level.line for level in levels if level.file == file and level.line}
    if line not in lines and "DeviceEnqueue" in program.module.capabilities:
        return LineLocation(file, line)  # which may be in a block that the kernel enqueues
    if not (later := [each for each in lines if each >= line]):
        raise Refused(f"the kernel has no code at or after {LineLocation(file, line).text}")
    return LineLocation(file, min(later))


def named_line(program: SourceProgram, text: str, file: str | None) -> tuple[str, int] | None:
    """For LINE and FILE:LINE. `file` is the one that a bare line is in."""
    if not (match := re.fullmatch(r"(?:(.*[^:]):)?([0-9]{1,9})", text)):
        return None
    return file if file and not match[1] else find_file(program, match[1] or ""), int(match[2])


def locate(program: SourceProgram, text: str, file: str | None) -> Location:
    if line := named_line(program, text, file):
        return line_location(program, *line)
    location: Location = FunctionLocation(program, text)
    missing = f"the kernel calls no function {quoted(text)}"
    if match := re.fullmatch(r"([%*])([0-9]{1,9})", text):
        position = int(match[2])
        if match[1] == "%":
            nodes = (point.node for point in program.all_points())
            position = next((n.index for n in nodes if n.id == position and n.original.id), -1)
        location, missing = InstructionLocation(position, text), f"the kernel has no {text} to run"
    if all(location.frame_at(point) is None for point in program.all_points()):
        raise Refused(missing)
    return location


class Breakpoint:
    """A watchpoint has a `watch` in the place of a location."""

    def __init__(self, text: str, location: Location | None, watch: Watch | None = None) -> None:
        self.text, self.location, self.watch = text, location, watch
        self.number = self.hits = self.ignored = 0  # the hits still to be passed over
        self.is_enabled, self.is_temporary = True, False
        self.item: Item | None = None
        self.condition = ""
        self.tree: Tree | None = None

    def set_condition(self, program: SourceProgram, text: str) -> None:
        tree = parse(text) if text else None
        names = {variable.name for variable in program.source.module_variables}
        frames = [
            point.frames[frame]
            for point in (program.all_points() if tree and self.location else ())
            if self.location and (frame := self.location.frame_at(point)) is not None
        ]
        for variable in (each for frame in frames for each in frame.variables):
            names |= {variable.name, *variable.type.enumerators}
        if tree and frames and "this" not in names and (unknown := set(tree.names()) - names):
            raise Refused(f"there is no variable {quoted(min(unknown))} at {self.text}")
        self.tree, self.condition = tree, text

    def stops(
        self, state: State, point: Point, frame: int, lanes: Lanes, chosen: Item | None, alone: bool
    ) -> tuple[Item, str] | None:
        """The work-item to stop for, the chosen one if it can be; and why, if the condition has no
        value. With `alone`, no other counts."""
        if alone and self.item not in (None, chosen):
            return None
        lane = state.lane(self.item or chosen)
        own = [lane] if lane is not None and state.is_among(lanes, self.item or chosen) else []
        for lane in own if self.item or alone else chain(own, map(int, lanes.index)):
            scope = Scope(state, lane, point, frame)
            try:
                if not self.tree or scope.holds(self.tree):
                    return state.item(lane), ""
            except Refused as why:
                return state.item(lane), f"its condition has no value here: {why}"
            if scope.view.stands_for(lanes):
                break
        return None


class Breakpoints:
    def __init__(self) -> None:
        self.by_number: dict[int, Breakpoint] = {}
        self.numbers = count(1)
        self._at: dict[Point, list[tuple[Breakpoint, int]]] = {}

    def add(self, breakpoint: Breakpoint) -> Breakpoint:
        breakpoint.number = next(self.numbers)
        self.by_number, self._at = {**self.by_number, breakpoint.number: breakpoint}, {}
        return breakpoint

    def remove(self, number: int) -> None:
        self.by_number, self._at = {n: b for n, b in self.by_number.items() if n != number}, {}

    def at(self, point: Point) -> list[tuple[Breakpoint, int]]:
        """Each with its frame. An editor may change them while the launch runs."""
        known = self._at
        if point not in known:
            known[point] = [
                (each, frame)
                for each in self.by_number.values()
                if each.location and (frame := each.location.frame_at(point)) is not None
            ]
        return known[point]

    @property
    def watchpoints(self) -> dict[Watch, Breakpoint]:
        return {each.watch: each for each in self.by_number.values() if each.watch}
