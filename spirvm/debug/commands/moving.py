"""The commands that run the launch, forwards or backwards."""

from collections.abc import Callable

from spirvm.debug import causes
from spirvm.debug.breakpoints import locate
from spirvm.debug.commands.stopping import present_file
from spirvm.debug.console import Command, Console, Lines, command, whole_number
from spirvm.debug.errors import Refused
from spirvm.debug.session import Session, Stride
from spirvm.debug.stops import Reason, Stop
from spirvm.ir.types import VOID


@command("run", "", "r")
def run(console: Console, _: str) -> Lines:
    """Run the launch from its start."""
    console.session.restart()
    return console.stopped(console.session.resume())


@command("start")
def start(console: Console, _: str) -> Lines:
    """Run the launch from its start to the work-item's first line."""
    console.session.restart()
    return console.stopped(console.session.step(Stride()))


@command("continue", "", "c", repeats=True)
def continue_(console: Console, _: str) -> Lines:
    """Run on to the next breakpoint, watchpoint or finding."""
    return console.stopped(console.session.resume())


def _stepping(
    name: str, alias: str, move: Callable[[Session, Stride], Stop], stride: Stride, help: str
) -> Command:
    def run(console: Console, text: str) -> Lines:
        session = console.session
        origin = (session.item, frames) if (frames := session.frames()) else None
        for _ in range(whole_number(text, 1, lowest=1)):
            if (stop := move(session, stride)).reason is not Reason.STEP:
                break
        return console.stopped(stop, origin, stride.by_instruction)

    run.__doc__ = help
    return command(name, "[COUNT]", alias, repeats=True)(run)


_LINE, _OVER = Stride(), Stride(over_calls=True)
_ONE, _ONE_OVER = Stride(by_instruction=True), Stride(over_calls=True, by_instruction=True)
_ON, _BACK = Session.step, Session.reverse_step
step = _stepping("step", "s", _ON, _LINE, "Run to the work-item's next line, into calls.")
next_ = _stepping("next", "n", _ON, _OVER, "Run to the work-item's next line, over calls.")
stepi = _stepping("stepi", "si", _ON, _ONE, "Run one of the work-item's instructions.")
nexti = _stepping("nexti", "ni", _ON, _ONE_OVER, "Run one instruction, or a whole call.")


@command("finish", "", "fin", repeats=True)
def finish(console: Console, _: str) -> Lines:
    """Run until the selected frame returns, and show its result."""
    session = console.session
    node, scope = session.point().stack[session.frame][1:]
    call = None if scope and scope.inlined_at else node.call
    stop = session.finish()
    yield from console.stopped(stop)
    if stop.reason is Reason.STEP and call and call.node.type is not VOID:
        if result := session.state.program.source.copy(call.node, call.node.call):
            view = session.scope().view
            yield f"returned {view.text(view.result(result))}"


@command("advance", "LOCATION", "until", "u")
def advance(console: Console, text: str) -> Lines:
    """Run until the work-item reaches a location."""
    session = console.session
    location = locate(session.state.program, text, present_file(console))
    return console.stopped(session.until(lambda point: location.frame_at(point) is not None))


@command("reverse-continue", "", "rc", repeats=True)
def reverse_continue(console: Console, _: str) -> Lines:
    """Go back to the last breakpoint, watchpoint or finding."""
    return console.stopped(console.session.reverse_continue())


reverse_step = _stepping("reverse-step", "rs", _BACK, _LINE, "Go back a line, into calls.")
reverse_next = _stepping("reverse-next", "rn", _BACK, _OVER, "Go back a line, over calls.")
reverse_stepi = _stepping("reverse-stepi", "rsi", _BACK, _ONE, "Go back an instruction.")
reverse_nexti = _stepping(
    "reverse-nexti", "rni", _BACK, _ONE_OVER, "Go back an instruction, or a whole call."
)


@command("reverse-finish", repeats=True)
def reverse_finish(console: Console, _: str) -> Lines:
    """Go back to the call of the selected frame."""
    return console.stopped(console.session.reverse_finish())


def last_finding(console: Console) -> Stop:
    if not console.found:
        raise Refused("the launch has not stopped at a finding")
    return console.found


@command("goto", "other | writer EXPR | finding [N]")
def goto(console: Console, text: str) -> Lines:
    """Go to the other side of a race, the last write of something, or a finding.

    `goto other` goes to just before the earlier access of the last finding, or to the work-item
    that is absent from its barrier. `goto finding` comes back.
    """
    session, (word, _, rest) = console.session, text.partition(" ")
    rest = rest.strip()
    if word == "other" and not rest:
        target = causes.other_side(session, last_finding(console))
    elif word == "writer" and rest:
        if not (touch := causes.last_write(session, console.evaluate(rest))):
            raise Refused("nothing in this launch has written it")
        target = Stop(touch.time, Reason.STEP, touch.item)
    elif word == "finding" and rest:
        met, number = sorted(session.findings), whole_number(rest, lowest=1)
        if number > len(met):
            raise Refused(f"there is no finding {number}; `info findings` lists them")
        target = session.findings[met[number - 1]]
    elif word == "finding":
        target = last_finding(console)
    else:
        raise Refused(f"usage: goto {goto.usage}")
    return console.stopped(session.travel(target))
