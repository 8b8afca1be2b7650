"""Where many lanes do the same at one address, the shadow would keep the first and the last."""

from typing import TYPE_CHECKING

from spirvm.checks.races import tuning
from spirvm.checks.races.core.footprint import COPIES, PLAIN_WRITE, Footprint
from spirvm.lanes.events import Access

if TYPE_CHECKING:
    from spirvm.checks.races.core.conflicts import Conflicts


def ends_of(footprint: Footprint) -> Footprint:
    """The footprint itself, if it is no broadcast."""
    if footprint.spread or len(footprint.numbers) < tuning.BROADCAST_LANES:
        return footprint
    return footprint._replace(numbers=footprint.numbers[[0, -1]])


def passes(conflicts: "Conflicts", access: Access, footprint: Footprint) -> bool:
    """Record an access if its ends race with nothing, and only barriers can order the rest."""
    if conflicts.order.releases or conflicts.copies.pending or footprint.flags & COPIES:
        return False
    if (ends := ends_of(footprint)) is footprint:
        return False
    if footprint.flags == PLAIN_WRITE and (access.written is None or len(access.written()) > 1):
        return False
    races, cells, items, ordered = conflicts.judge(access, ends)
    if not races:
        conflicts.record(footprint, cells, items, ordered)
    return not races
