from collections.abc import Iterator

from spirvm.checks.checker import FaultChecker, Wording
from spirvm.diagnostics import Finding, Kind, Site
from spirvm.diagnostics.events import Cause, Fault
from spirvm.lanes.launch import Launch


class Divergence(FaultChecker):
    """Finds barriers and collectives that part of a group reaches, or with operands that differ.

    Misses different iterations of a loop with two entries, or of an optimised one that does not
    end on a counter. Once a work-group has diverged, its later barriers are bound to, and they are
    not reported.
    """

    wordings = {
        Cause.WORK_GROUP_DIVERGED: Wording(
            Kind.BARRIER_DIVERGENCE,
            "reaches {op} with only {arrived} of a work-group's {size} work-items",
            "the whole group must reach it, equally often: move it out of the condition",
        ),
        Cause.WORK_GROUP_ITERATIONS: Wording(
            Kind.BARRIER_DIVERGENCE,
            "reaches {op} in iteration {a} of a loop in one work-item, and {b} in another",
            "the whole group must reach it in the same iterations: move it out of the condition",
        ),
        Cause.SUB_GROUP_ITERATIONS: Wording(
            Kind.SUB_GROUP_MISUSE,
            "reaches {op} in iteration {a} of a loop in one work-item, and {b} in another",
            "the whole sub-group must reach it in the same iterations",
        ),
        Cause.WORK_GROUP_OPERAND: Wording(
            Kind.BARRIER_DIVERGENCE,
            "gives a work-group function {what}",
            "pass the same, valid operand in every work-item of the group",
        ),
        Cause.UNPAIRED_HALF: Wording(
            Kind.BARRIER_DIVERGENCE,
            "{what}",
            "arrive and wait by turns, starting with arrive",
        ),
        Cause.COPY_NOT_AWAITED: Wording(
            Kind.DATA_RACE,
            "ends without waiting for an async copy",
            "call wait_group_events for every copy, on every path",
        ),
        Cause.SUB_GROUP_DIVERGED: Wording(
            Kind.SUB_GROUP_MISUSE,
            "reaches {op} with only {arrived} of a sub-group's {size} work-items",
            "move it out of the condition, or use its non-uniform form",
        ),
        Cause.SUB_GROUP_OPERAND: Wording(
            Kind.SUB_GROUP_MISUSE,
            "gives a sub-group function {what}",
            "pass the same, valid operand in every work-item of the sub-group",
        ),
    }

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self.first_sites: dict[tuple[int, int, int], Site | None] = {}  # by work-group

    def on_fault(self, fault: Fault) -> Iterator[Finding]:
        _, site, item, _ = fault.steps[0]
        if fault.cause is Cause.WORK_GROUP_DIVERGED and item:
            if self.first_sites.setdefault(item.group_id, site) != site:
                return
        yield from super().on_fault(fault)
