"""The commands that set breakpoints and watchpoints."""

import re

from spirvm.debug import causes
from spirvm.debug.breakpoints import Breakpoint, locate
from spirvm.debug.console import Console, Lines, command, whole_number
from spirvm.debug.errors import Refused
from spirvm.diagnostics.text import printable

_CLAUSES = "[item ID] [if EXPR]"


def present_file(console: Console) -> str | None:
    """That of the last listing, or of the selected frame, or else of the kernel."""
    session = console.session
    if console.listed:
        return console.listed[0]
    place = session.state.place(session.item)
    if place and (file := place.point.stack[session.frame].site.file):
        return file
    sites = (point.node.site.own for point in session.program.all_points() if point.is_statement)
    return next((site.file for site in sites if site.file and not site.is_in_library), None)


def _clauses(text: str) -> tuple[str, str | None, str | None]:
    """What to stop at, the work-item, and the condition."""
    text, *condition = re.split(r"(?:^|\s)if\b", text, maxsplit=1)
    text, *item = re.split(r"(?:^|\s)(?:item|thread)\s(?=[\s(]*[0-9])", text, maxsplit=1)
    if condition and not condition[0].strip():
        raise Refused("a condition must follow `if`")
    return text.strip(), item[0].strip() if item else None, condition[0] if condition else None


def _add(console: Console, new: Breakpoint, item: str | None, condition: str | None) -> Lines:
    new.item = console.item(item) if item else None
    if new.watch:
        new.watch.by = new.item
    new.set_condition(console.session.program, (condition or "").strip())
    return [describe(console, console.session.breakpoints.add(new))]


def describe(console: Console, each: Breakpoint) -> str:
    kind = "temporary " * each.is_temporary + ("watchpoint" if each.watch else "breakpoint")
    words = [f"{kind} {each.number} {'on' if each.watch else 'at'} {each.text}"]
    if each.watch and each.watch.reads:
        words.append("for reads and writes" if each.watch.writes else "for reads")
    if each.item:
        words.append(f"for {console.session.name(each.item)}")
    if each.condition:
        words.append(f"if {printable(each.condition)}")
    notes = ["disabled"] * (not each.is_enabled) + [f"hits: {each.hits}"] * bool(each.hits)
    return ", ".join(
        [" ".join(words), *notes, *[f"to ignore: {each.ignored}"] * bool(each.ignored)]
    )


def _break(console: Console, text: str, is_temporary: bool) -> Lines:
    session, (place, item, condition) = console.session, _clauses(text)
    if not place:
        site = session.point().stack[session.frame].site
        place = f"{site.file}:{site.line}" if site.line else f"*{site.position}"
    location = locate(session.program, place, present_file(console))
    new = Breakpoint(location.text, location)
    new.is_temporary = is_temporary
    return _add(console, new, item, condition)


@command("break", f"[LOCATION] {_CLAUSES}", "b", "br")
def break_(console: Console, text: str) -> Lines:
    """Stop at a line, a function or an instruction.

    A LOCATION is LINE, FILE:LINE, FUNCTION, %ID or *POSITION. Work-items that arrive together
    make one stop, which shows the chosen one if it is among them.
    """
    return _break(console, text, False)


@command("tbreak", f"[LOCATION] {_CLAUSES}", "tb")
def tbreak(console: Console, text: str) -> Lines:
    """As break, but only once."""
    return _break(console, text, True)


def _watch(console: Console, text: str, reads: bool, writes: bool) -> Lines:
    expression, item, condition = _clauses(text)
    session = console.session
    watch = causes.watch_of(session, session.item, console.evaluate(expression), reads, writes)
    return _add(console, Breakpoint(printable(expression), None, watch), item, condition)


@command("watch", f"EXPR {_CLAUSES}")
def watch(console: Console, text: str) -> Lines:
    """Stop when a variable or some memory has changed.

    It watches the bytes that EXPR names now, whichever work-item writes them.
    """
    return _watch(console, text, False, True)


@command("rwatch", f"EXPR {_CLAUSES}")
def rwatch(console: Console, text: str) -> Lines:
    """Stop when some memory has been read."""
    return _watch(console, text, True, False)


@command("awatch", f"EXPR {_CLAUSES}")
def awatch(console: Console, text: str) -> Lines:
    """Stop when some memory has been read or written."""
    return _watch(console, text, True, True)


def _numbered(console: Console, text: str) -> list[Breakpoint]:
    """All of them, if there is no number."""
    known = console.session.breakpoints.by_number
    numbers = [*map(whole_number, text.split())]
    if missing := set(numbers) - known.keys():
        raise Refused(f"there is no breakpoint {min(missing)}")
    return [known[number] for number in numbers or known]


@command("delete", "[N...]", "d")
def delete(console: Console, text: str) -> Lines:
    """Delete some breakpoints and watchpoints, or all."""
    for each in _numbered(console, text):
        console.session.breakpoints.remove(each.number)
    return ()


@command("disable", "[N...]")
def disable(console: Console, text: str) -> Lines:
    """Switch some off, or all."""
    for each in _numbered(console, text):
        each.is_enabled = False
    return ()


@command("enable", "[N...]")
def enable(console: Console, text: str) -> Lines:
    """Switch some on again, or all."""
    for each in _numbered(console, text):
        each.is_enabled = True
    return ()


@command("condition", "N [EXPR]")
def condition(console: Console, text: str) -> Lines:
    """Set or remove a breakpoint's condition."""
    number, *rest = text.split(maxsplit=1)
    [each] = _numbered(console, number)
    each.set_condition(console.session.program, "".join(rest))
    return [describe(console, each)]


@command("ignore", "N COUNT")
def ignore(console: Console, text: str) -> Lines:
    """Pass a breakpoint so many times."""
    number, *rest = text.split(maxsplit=1)
    [each] = _numbered(console, number)
    each.ignored = whole_number("".join(rest))
    return [describe(console, each)]
