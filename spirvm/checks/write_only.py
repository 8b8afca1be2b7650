from collections.abc import Iterator

from spirvm.diagnostics import Finding, Kind, Step
from spirvm.ir.analysis.partial_stores import is_part_of_a_store
from spirvm.ir.ssa import Node
from spirvm.lanes.events import Access, Observer
from spirvm.lanes.launch import Launch
from spirvm.memory.allocation import Allocation


class WriteOnly(Observer):
    """Finds reads of memory that the host made CL_MEM_WRITE_ONLY, atomics among them.

    Misses shared memory that is no argument, in a launch that has no such argument.
    """

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self.excused: dict[Node, bool] = {}
        launch.memory.each_allocation(self._watch)

    def _watch(self, allocation: Allocation) -> None:
        allocation.watched |= allocation.write_only

    def on_access(self, access: Access) -> list[Finding] | None:
        if access.action == "write" or not access.region.allocation.write_only:
            return None
        return [*self._findings(access)]

    def _findings(self, access: Access) -> Iterator[Finding]:
        node, region, program = access.node, access.region, self.launch.program
        if node not in self.excused:
            self.excused[node] = bool(program and is_part_of_a_store(node, program.uses))
        if not self.excused[node]:
            yield Finding(
                Kind.WRITE_ONLY_READ,
                self.launch.kernel,
                f"{access.action}s write-only memory",
                (Step(access.action, node.site, region.lanes.work_item(0)),),
                region.allocation.place(region.offset(0), access.size),
                region.lanes.count,
                "create it with CL_MEM_READ_WRITE, or keep the value in a variable",
            )
