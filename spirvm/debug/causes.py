"""Looks back for what led to the present: a byte's last writer, and the other side of a race."""

from spirvm.debug.arithmetic import named
from spirvm.debug.errors import Refused
from spirvm.debug.session import Session
from spirvm.debug.stops import Item, Reason, Stop, Touch, Watch
from spirvm.diagnostics import Kind, Step
from spirvm.ir.decode.debug_types import array_of
from spirvm.memory.source_values import Address, Contents, Datum, Unreadable


def watch_of(
    session: Session, item: Item, datum: Datum, reads: bool = False, writes: bool = True
) -> Watch:
    if isinstance(datum.home, Contents) and not datum.holder:
        raise Refused("that is neither in memory nor in a variable that the compiler has kept")
    if reads and datum.holder:
        raise Refused("that variable is kept in a register, so only its changes can be watched")
    try:
        session.scope(item, 0).view.contents(datum)
    except Unreadable as why:
        raise Refused(str(why)) from None
    return Watch(datum, item, reads, writes)


def last_write(session: Session, datum: Datum) -> Touch | None:
    touch = session.last_touch(watch_of(session, session.item, datum), lambda each: each.writes)
    # A variable forgets its value when its function is called again.
    return touch if touch and touch.after[:2] == session.scope().view.now(datum)[:2] else None


def _racing_access(session: Session, stop: Stop, step: Step) -> Touch | None:
    assert stop.finding and stop.item and step.work_item and step.site
    place, position = stop.finding.memory, step.site.position
    labels = [each.label for each in session.state.launch.memory.allocations]
    if not place or place.label not in labels:
        return None
    address = Address(labels.index(place.label), place.offset)
    datum = Datum(array_of(named("uchar"), place.length), address)
    watch = Watch(datum, stop.item, step.action != "write", step.action != "read")
    watch.by = session.item_at(step.work_item.global_id)
    # A load that an optimiser has hoisted counts where its value is used.
    exact = session.last_touch(watch, lambda touch: touch.point.node.index == position, True)
    return exact or session.last_touch(watch, lambda _: True, True)


def other_side(session: Session, stop: Stop) -> Stop:
    """Of a finding: the earlier access of a race, or the work-item that is absent from a barrier.

    It leaves the session at the finding.
    """
    steps = [step for step in (stop.finding.steps if stop.finding else ()) if step.work_item]
    if not stop.finding or len(steps) < 2 or not (other := steps[-1].work_item):
        raise Refused("this is not a finding that involves two work-items")
    session.travel(stop)
    item = session.item_at(other.global_id)
    if stop.finding.kind not in (Kind.DATA_RACE, Kind.SAME_VALUE_RACE):
        return Stop(stop.time, Reason.STEP, item)
    if not (touch := _racing_access(session, stop, steps[-1])):
        raise Refused(f"the access of {session.name(item)} was not found in a replay")
    return Stop(touch.time, Reason.STEP, item)
