"""The commands that show things, and that choose whose they are."""

import re

from spirvm.debug import views
from spirvm.debug.breakpoints import locate, named_line
from spirvm.debug.commands import moving, stopping
from spirvm.debug.console import Console, Lines, command, whole_number, with_form
from spirvm.debug.errors import Refused
from spirvm.debug.expressions import parse
from spirvm.diagnostics.names import kernel_name, with_names
from spirvm.diagnostics.text import printable, quoted

_LISTED = 10


def _namesakes(console: Console, text: str) -> Lines:
    """Without records of variables, clang's name for a second `i` is `i` and a number."""
    scope = console.session.scope()
    for name in () if scope.program.source.has_variables else {*parse(text).names()}:
        if others := [each for each in scope.visible if re.fullmatch(f"{name}[0-9]+", each)]:
            yield f"note: {' or '.join(others)} may be another {name}; `spirvm cc -g` tells"


@command("print", "[/FORMAT] EXPR", "p")
def print_(console: Console, text: str) -> Lines:
    """Show the value of an expression.

    It is C that changes nothing, with slices (a[2:6], a[2]@4), swizzles, get_global_id(0) and the
    like, and %ID for an instruction's result. The formats are /x /t /o /d /u /f /c.
    """
    return [console.value_line(text), *_namesakes(console, with_form(text)[0])]


@command("whatis", "EXPR", "ptype")
def whatis(console: Console, text: str) -> Lines:
    """Show the type of an expression."""
    of = console.evaluate(text).type
    yield f"{printable(of.name)}, {(of.bits or 0) // 8} bytes"
    for each in of.members:
        yield f"  {printable(each.type.name)} {printable(each.name)}, at offset {each.offset // 8}"


@command("display", "[/FORMAT] EXPR")
def display(console: Console, text: str) -> Lines:
    """Show an expression at every stop."""
    line, number = console.value_line(text), max(console.displays, default=0) + 1
    console.displays[number] = text
    return [f"{number}: {line}"]


@command("undisplay", "[N]")
def undisplay(console: Console, text: str) -> Lines:
    """Stop showing one, or all."""
    if not text:
        console.displays.clear()
    elif console.displays.pop(whole_number(text), None) is None:
        raise Refused(f"there is no display {text}")
    return ()


def _group(console: Console, text: str, sub_group: bool) -> Lines:
    text, form = with_form(text)
    if text:
        console.evaluate(text)  # a mistake in it is an error, and not a column of them
    return views.group(console.session, sub_group, parse(text) if text else None, form)


@command("sub-group", "[/FORMAT] [EXPR]", "sg")
def sub_group(console: Console, text: str) -> Lines:
    """Show a value across the sub-group, or where its work-items are."""
    return _group(console, text, True)


@command("work-group", "[/FORMAT] [EXPR]", "wg")
def work_group(console: Console, text: str) -> Lines:
    """Show a value across the work-group, or where its work-items are."""
    return _group(console, text, False)


@command("origin", "EXPR")
def origin(console: Console, text: str) -> Lines:
    """Show which bits of a value are undefined, and where they came from."""
    return views.undefined(console.session, printable(text), console.evaluate(text))


@command("writer", "EXPR")
def writer(console: Console, text: str) -> Lines:
    """Show who last wrote a variable or some memory."""
    return views.writer(console.session, printable(text), console.evaluate(text))


@command("race")
def race(console: Console, _: str) -> Lines:
    """Go to the last finding, and show both its sides with their variables."""
    return views.race(console.session, moving.last_finding(console))


@command("item", "[ID]", "thread", "t")
def item(console: Console, text: str) -> Lines:
    """Choose a work-item by its global id, or show which is chosen."""
    session = console.session
    if text:
        session.choose(console.item(text))
        console.listed = None
    else:
        ids = session.grid(session.item).work_item(session.item.number)
        yield "local id ({},{},{}) in work-group ({},{},{})".format(*ids.local_id, *ids.group_id)
    yield from views.location(session)


@command("backtrace", "[full]", "bt", "where")
def backtrace(console: Console, text: str) -> Lines:
    """Show the work-item's stack of calls, and with `full` their variables."""
    if text not in ("", "full"):
        raise Refused("usage: backtrace [full]")
    return views.backtrace(console.session, bool(text))


def _select(console: Console, frame: int) -> Lines:
    session = console.session
    session.frame, console.listed = session.scope(frame=frame).frame, None
    return [f"#{frame}  {views.frame_line(session, frame)}", *views.here(session)]


@command("frame", "[N]", "f")
def frame(console: Console, text: str) -> Lines:
    """Select a frame, or show the selected one."""
    return _select(console, whole_number(text, console.session.frame))


@command("up", "[COUNT]", repeats=True)
def up(console: Console, text: str) -> Lines:
    """Select the caller."""
    session = console.session
    if session.frame == (last := len(session.point().stack) - 1):
        raise Refused("this is the outermost frame")
    return _select(console, min(session.frame + whole_number(text, 1), last))


@command("down", "[COUNT]", repeats=True)
def down(console: Console, text: str) -> Lines:
    """Select the function that it called."""
    if not console.session.frame:
        raise Refused("this is the innermost frame")
    return _select(console, max(console.session.frame - whole_number(text, 1), 0))


def _line_at(console: Console, text: str) -> tuple[str, int] | None:
    """The file and the line that some text names, or else those of the selected frame."""
    session, file = console.session, stopping.present_file(console)
    if line := named_line(session.program, text, file):
        return line
    points = [*session.program.all_points()]
    if text:
        location = locate(session.program, text, file)
        sites = [p.stack[at].site for p in points if (at := location.frame_at(p)) is not None]
    else:
        place = session.state.place(session.item)
        sites = [place.point.stack[session.frame].site] if place else []
        sites += [point.node.site.own for point in points if point.is_statement][:1]
    return next(((site.file, site.line) for site in sites if site.file and site.line), None)


@command("list", "[LOCATION[,LAST]]", "l", repeats=True)
def list_(console: Console, text: str) -> Lines:
    """Show the source around a place, or go on from the last listing."""
    start, comma, end = (each.strip() for each in text.partition(","))
    if not text and console.listed:
        file, first = console.listed
    elif place := _line_at(console, start):
        file, first = place[0], max(place[1] - (0 if comma else _LISTED // 2), 1)
    else:
        return views.disassembly(console.session, _LISTED // 2)
    last = whole_number(end, first + _LISTED - 1, lowest=first)
    lines = [*views.listing(console.session, file, first, last)]
    console.listed = file, last + 1
    return lines


@command("disassemble")
def disassemble(console: Console, _: str) -> Lines:
    """Show the instructions of the selected frame's function."""
    return views.disassembly(console.session)


def _findings(console: Console) -> Lines:
    session = console.session
    for number, (_, stop) in enumerate(sorted(session.findings.items()), 1):
        assert stop.finding
        site = next((step.site.own for step in stop.finding.steps if step.site), None)
        place = f" at {views.place_of(site)}" if site else ""
        yield f"{number}  {stop.finding.kind}{place}: {printable(with_names(stop.finding.message))}"


def _launch(console: Console) -> Lines:
    launch = console.session.state.launch
    grid = launch.grid
    yield f"kernel {quoted(kernel_name(launch.kernel))}"
    for name in ("global_size", "local_size", "global_offset"):
        sizes = getattr(grid, name)[: grid.dimensions]
        yield f"{name.replace('_', ' ')} {','.join(map(str, sizes))}"
    yield f"sub-groups of {grid.sub_group_size}"
    for each in launch.memory.allocations:
        if each.argument is not None:
            yield f"{printable(each.label)}: {each.space}, {each.size} bytes"


@command("info", "locals | args | breakpoints | findings | items | launch", "i")
def info(console: Console, text: str) -> Lines:
    """List variables, breakpoints, the findings so far, the work-group, or the launch."""
    session = console.session
    known = session.breakpoints.by_number.values()
    topics = {
        "locals": lambda: views.variables(session.scope(), False),
        "args": lambda: views.variables(session.scope(), True),
        "breakpoints": lambda: (stopping.describe(console, each) for each in known),
        "watchpoints": lambda: (stopping.describe(console, each) for each in known if each.watch),
        "findings": lambda: _findings(console),
        "items": lambda: views.group(session, False, None),
        "threads": lambda: views.group(session, False, None),
        "launch": lambda: _launch(console),
    }
    if not (topic := next((each for each in topics if each.startswith(text)), None)):
        raise Refused(f"usage: info {info.usage}")
    return [*topics[topic]()] or [f"no {topic}"]
