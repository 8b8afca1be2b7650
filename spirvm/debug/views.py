"""What the debugger shows, as lines of text."""

import os
import re
from collections.abc import Iterator
from itertools import groupby, islice

from spirvm.debug import causes
from spirvm.debug.errors import Refused
from spirvm.debug.expressions import Tree
from spirvm.debug.scope import Scope
from spirvm.debug.session import Session
from spirvm.debug.source_program import Point
from spirvm.debug.state import Progress
from spirvm.debug.stops import Item, Reason, Stop, Touch
from spirvm.diagnostics import Site
from spirvm.diagnostics.errors import incomplete_text
from spirvm.diagnostics.names import function_name, with_names
from spirvm.diagnostics.render import render
from spirvm.diagnostics.text import printable
from spirvm.ir.decode.debug_frames import SourceVariable
from spirvm.lanes.values import Origin, Undefined, leaves
from spirvm.memory.source_values import Address, Contents, Datum, Unreadable, short_name

MOST_NUMBERS = 200
_MOST_PARTS = 8


def where(site: Site) -> str:
    if site.file and site.line:
        return f"{printable(os.path.basename(site.file))}:{site.line}"
    return f"*{site.position}"


def place_of(site: Site) -> str:
    return f"{where(site)} in {printable(function_name(site.function))}"


def variable_value(scope: Scope, variable: SourceVariable) -> str:
    text = scope.view.text(scope.view.variable(variable), 16)
    return text + " (as passed)" * variable.is_entry_value


def frame_line(session: Session, frame: int) -> str:
    scope = session.scope(frame=frame)
    site = scope.point.stack[frame].site
    parameters = (
        f"{printable(each.name)}{'@entry' * each.is_entry_value}="
        + scope.view.text(scope.view.variable(each), 4)
        for each in scope.variables
        if each.is_parameter
    )
    name = printable(scope.program.function_names[site.function])
    return f"{name}({', '.join(parameters)}) at {where(site)}"


def backtrace(session: Session, full: bool = False) -> Iterator[str]:
    for frame in range(len(session.point().stack)):
        yield f"#{frame}  {frame_line(session, frame)}"
        if full:
            yield from (f"      {line}" for line in variables(session.scope(frame=frame), False))


def variables(scope: Scope, parameters: bool) -> Iterator[str]:
    for each in scope.variables:
        if each.is_parameter == parameters:
            yield f"{printable(each.name)} = {variable_value(scope, each)}"


def code_line(session: Session, site: Site, by_instruction: bool = False) -> Iterator[str]:
    """The line of the source, or else the instruction."""
    text = site.file and site.line and session.sources.line(site.file, site.line)
    if text:
        yield f"{site.line:<5} {text}"
    if by_instruction or not text:
        yield f"*{site.position:<4} {session.sources.instruction(site.position)}"


def here(session: Session, by_instruction: bool = False) -> Iterator[str]:
    yield from code_line(session, session.point().stack[session.frame].site, by_instruction)


def progress(session: Session, item: Item) -> str:
    how = session.state.progress(item)
    return f"{session.name(item)}" + ("" if how is Progress.RUNNING else f" {how}")


def location(session: Session, by_instruction: bool = False) -> Iterator[str]:
    """The chosen work-item, its frame and its line."""
    place = session.state.place(session.item)
    if not place or place.progress is Progress.FINISHED:
        yield progress(session, session.item)
        return
    yield f"{progress(session, session.item)}, {frame_line(session, session.frame)}"
    yield from here(session, by_instruction)


def _first_part(name: str, datum: Datum, bit: int) -> tuple[str, Datum]:
    """The innermost part of an object that holds a bit of it."""
    start = datum.start
    for _ in range(16):
        at = bit + start - datum.start
        if datum.length and (width := datum.element(0).width):
            name, datum = f"{name}[{at // width}]", datum.element(at // width)
        elif member := next((m for m in datum.type.members if 0 <= at - m.offset < m.bits), None):
            name, datum = f"{name}.{printable(member.name)}".rstrip("."), datum.member(member)
    return name, datum


def _lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def _operand(text: str) -> str:
    return text if re.fullmatch(r"[\w.\[\]:%]+", text) else f"({text})"


def change(scope: Scope, name: str, datum: Datum, touch: Touch) -> str:
    """Of an aggregate, the first part that differs."""
    before, after, part = touch.before, touch.after, datum
    if differing := touch.changed:
        inner, part = _first_part(_operand(name), datum, _lowest(differing))
        name = name if part is datum else inner
    old, new = (
        scope.view.text(part._replace(home=each, start=part.start - datum.start))
        for each in (before, after)
    )
    return f"{name} = {new}" + (f", and was {old}" if differing else "")


def stop_lines(session: Session, stop: Stop, by_instruction: bool = False) -> Iterator[str]:
    breakpoint = session.breakpoints.by_number.get(stop.number)
    if stop.reason is Reason.END:
        yield from _ending(session)
        return
    if stop.reason is Reason.START:
        yield "at the start of the launch"
        return
    if stop.finding:
        yield render(stop.finding)
    if stop.touch and breakpoint and breakpoint.watch:
        verb = "written" if stop.touch.writes else "read"
        text = change(session.scope(), breakpoint.text, breakpoint.watch.datum, stop.touch)
        yield f"watchpoint {stop.number}, {verb}: {text}"
    heading = {
        Reason.BREAKPOINT: f"breakpoint {stop.number}, ",
        Reason.INTERRUPTED: "interrupted, ",
    }
    first, *rest = location(session, by_instruction)
    yield from (heading.get(stop.reason, "") + first, *rest)
    if stop.note:
        yield f"note: {stop.note}"


def _ending(session: Session) -> Iterator[str]:
    machine = session.machine
    assert machine.outcome
    yield from map(render, session.unmet)
    yield from (f"warning: {incomplete_text(what)}" for what in machine.outcome.incomplete)
    count = len(machine.outcome.findings)
    found = f"{count or 'no'} finding{'s' * (count != 1)}"
    if machine.error:
        yield f"the launch was stopped, with {found}: {machine.error}"
    else:
        yield f"the launch has ended, with {found}"


def _span(session: Session, items: list[Item]) -> str:
    first, last = (session.name(each).partition(" ")[2] for each in (items[0], items[-1]))
    return first if first == last else f"{first} to {last}"


def _status(session: Session, item: Item) -> str:
    if not (place := session.state.place(item)) or place.progress is Progress.FINISHED:
        return str(session.state.progress(item))
    waits = ", waiting for its group" * (place.progress is Progress.WAITING)
    return f"at {place_of(place.point.stack[0].site)}{waits}"


def value_for(session: Session, origin: Scope, item: Item, tree: Tree, form: str = "") -> str:
    """In that work-item's own copy of the `origin`'s frame. One that is elsewhere says so."""
    ours, path = origin.point, session.point(item).path
    depth = len(ours.path) - origin.frame
    if len(path) < depth or path[depth - 1].frame != ours.path[depth - 1].frame:
        return f"<not in this function: {_status(session, item)}>"
    scope = session.scope(item, len(path) - depth)
    try:
        text = scope.view.text(scope.evaluate(tree), 16, form)
    except Refused as why:
        text = f"<{why}>"
    return text if _same_line(scope.point, ours) else f"{text}  ({_status(session, item)})"


def _same_line(a: Point, b: Point) -> bool:
    return a.path == b.path and (a is b or a.program.has_lines)


def group(session: Session, sub_group: bool, tree: Tree | None, form: str = "") -> Iterator[str]:
    """A value, or a position, for each work-item. Neighbours that agree share a row."""

    def text(item: Item) -> str:
        return (
            value_for(session, session.scope(), item, tree, form)
            if tree
            else _status(session, item)
        )

    runs = [
        ([*run], each) for each, run in groupby(session.work_group(session.item, sub_group), text)
    ]
    width = max(len(_span(session, items)) for items, _ in runs)
    for items, each in runs:
        yield f"{' *'[session.item in items]} {_span(session, items):<{width}}  {each}"


def _access(session: Session, touch: Touch, verb: str) -> Iterator[str]:
    site = touch.point.stack[0].site
    yield f"{verb} by {session.name(touch.item)} at {place_of(site)}"
    yield from code_line(session, site)


def _never_written(session: Session, datum: Datum) -> str:
    if isinstance(datum.home, Address):
        allocation = session.state.launch.memory.allocations[datum.home.allocation]
        if not allocation.owned:
            return f"nothing in this launch has written those bytes of {short_name(allocation)}"
    return "nothing has written it"


def writer(session: Session, name: str, datum: Datum) -> Iterator[str]:
    if not (touch := causes.last_write(session, datum)):
        yield _never_written(session, datum)
        return
    yield change(session.scope(), name, datum, touch)
    yield from _access(session, touch, "last written")


def _origins(origin: Origin | None) -> Iterator[str]:
    while origin:
        yield f"  {place_of(origin.node.site)} {printable(with_names(origin.why), 400)}"
        origin = origin.earlier


def _undefined_parts(name: str, datum: Datum, contents: Contents) -> Iterator[tuple[str, Datum]]:
    left = contents.undefined
    while left:
        inner, part = _first_part(_operand(name), datum, _lowest(left))
        if not (part.type.members or part.length):  # or else it is padding
            yield name if part is datum else inner, part
            left &= -1 << part.start - datum.start + part.width
        else:
            left &= ~(0xFF << _lowest(left))


def undefined(session: Session, name: str, datum: Datum) -> Iterator[str]:
    """Which bits are undefined, and where those of the first such part came from."""
    view = session.scope().view
    try:
        contents = view.contents(datum)
    except Unreadable as why:
        raise Refused(str(why)) from None
    parts = [*islice(_undefined_parts(name, datum, contents), _MOST_PARTS + 1)]
    if not parts:
        yield f"{name} " + ("is optimised out" if contents.missing else "has no undefined bits")
        return
    yield from (f"{inner} = {view.text(part, 1, 't')}" for inner, part in parts[:_MOST_PARTS])
    yield from ["..."] * (len(parts) > _MOST_PARTS)
    name, part = parts[0]
    if isinstance(part.home, Contents):
        yield f"{name} " + ("is undefined because:" if contents.origin else "was given no value")
        yield from _origins(contents.origin)
        return
    byte = _lowest(view.contents(part).undefined) // 8 * 8
    touch = causes.last_write(session, part._replace(start=part.start + byte, field_bits=8))
    if not touch:
        yield f"{name} was given no value: {_never_written(session, part)}"
        return
    yield from _access(session, touch, f"{name} was given undefined bits")
    stored = (leaf.origin for leaf in leaves(touch.stored) if type(leaf) is Undefined)
    yield from _origins(next(stored, None))


def race(session: Session, found: Stop) -> Iterator[str]:
    """Both sides, each as it was just before its access. The session ends up at the finding."""
    sides = {"the other side": causes.other_side(session, found), "this side": found}
    for title, stop in sides.items():
        session.travel(stop)
        yield f"{title}: {progress(session, session.item)}"
        yield from (f"  {line}" for line in (*here(session), *backtrace(session, full=True)))


def listing(session: Session, file: str, first: int, last: int) -> Iterator[str]:
    lines = session.sources.lines(file)
    if not lines:
        raise Refused(f"the source {printable(file)} is not here; `disassemble` needs none")
    if first > len(lines):
        raise Refused(f"{printable(os.path.basename(file))} has {len(lines)} lines")
    place = session.state.place(session.item)
    now = place and place.point.stack[session.frame].site[4:6]
    for number in range(first, min(last, len(lines)) + 1):
        mark = ">" if now == (file, number) else " "
        yield f"{number:<4}{mark} {session.sources.line(file, number) or ''}".rstrip()


def disassembly(session: Session, around: int | None = None) -> Iterator[str]:
    """The selected frame's function, or so many instructions on each side of the present one."""
    node = session.scope().node
    assert node.function
    positions = session.sources.positions(node.function)
    if around:
        at = sum(position < node.index for position in positions)
        positions = positions[max(at - around, 0) : at + around]
    for position in positions:
        yield f"*{position:<4}{' >'[position == node.index]}{session.sources.instruction(position)}"
