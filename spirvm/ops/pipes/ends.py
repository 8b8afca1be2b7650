"""One launch's end of a pipe, with its open reservations."""

import numpy as np

from spirvm.diagnostics import Step
from spirvm.diagnostics.events import Cause, Fault
from spirvm.ir.ssa import Node
from spirvm.ir.types import Space
from spirvm.lanes.events import Observer
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.launch import Launch
from spirvm.lanes.linear import Array
from spirvm.lanes.values import Origin, Pointer, pointer_at
from spirvm.memory.allocation import Allocation
from spirvm.memory.pipes import MOST_RESERVATIONS, Packets

# `site` numbers the instruction, and `item` is the work-item, or the first of its group.
_RESERVATION = np.dtype([(name, np.int64) for name in "id start count item scope site".split()])


def grant(wanted: Array, room: int) -> Array:
    """Which requests fit, when each in turn takes its packets if that many are left."""
    granted = np.zeros(len(wanted), bool)
    asking = wanted.nonzero()[0]
    while len(asking := asking[wanted[asking] <= room]):
        totals = wanted[asking].cumsum()
        fitting = int(totals.searchsorted(room, "right"))
        granted[asking[:fitting]] = True
        room -= int(totals[fitting - 1])
        asking = asking[fitting:]
    return granted


class End:
    def __init__(self, ends: "Ends", packets: Packets, writes: bool) -> None:
        self.ends, self.packets, self.writes = ends, packets, writes
        self.open = np.zeros(0, _RESERVATION)  # by ascending id
        self.allocation = Allocation(Space.GLOBAL, "", "a pipe").attach(packets.window)
        self.allocation.address = 1  # not null; no kernel ever sees it
        self.allocation.written = writes
        self.number = ends.launch.memory.add(self.allocation, mapped=False)

    def committed(self) -> int:
        """The number of packets in the pipe, as it was before the open reservations."""
        reserved = int(self.open["count"].sum())
        return len(self.packets) + (-reserved if self.writes else reserved)

    def take(self, lanes: Lanes, wanted: Array) -> tuple[Array, Array]:
        """Which lanes get the packets that they want, and where each one's start."""
        packets = self.packets
        turns = slice(None) if lanes.order is None else lanes.order
        granted, starts = np.empty(lanes.count, bool), np.empty(lanes.count, np.int64)
        room = packets.capacity - len(packets) if self.writes else len(packets)
        granted[turns] = grant(wanted[turns], room)
        counts = (wanted * granted)[turns]
        starts[turns] = counts.cumsum() - counts + (packets.given if self.writes else packets.taken)
        if self.writes:
            packets.given += int(counts.sum())
        else:
            packets.taken += int(counts.sum())
        return granted, starts

    def pointer(self, places: Array) -> Pointer:
        return pointer_at(self.number, places % self.packets.capacity * self.packets.packet_size)

    def reserve(self, lanes: Lanes, node: Node, scope: int, wanted: Array) -> Array:
        """Each lane's reservation id, or 0."""
        first = self.packets.given
        granted, starts = self.take(lanes, wanted)
        made = np.zeros(np.count_nonzero(granted), _RESERVATION)
        made["id"] = self.ends.next_id + np.arange(len(made))
        made["start"], made["count"] = starts[granted], wanted[granted]
        made["item"], made["scope"] = lanes.items[granted], scope
        made["site"] = self.ends.sites.setdefault(node, len(self.ends.sites))
        self.ends.next_id += len(made)
        self.open = np.concatenate([self.open, made])
        if len(self.open) > MOST_RESERVATIONS:
            owners = np.sort(self.open["item"][self.open["scope"] == scope])
            held = owners.searchsorted(lanes.items, "right") - owners.searchsorted(lanes.items)
            if (greedy := granted & (held > MOST_RESERVATIONS)).any():
                lanes.fault(Cause.PIPE_CROWDED, node, greedy, most=MOST_RESERVATIONS)
        if self.packets.given > first and lanes.launch.tracks_memory:
            self._forget(first)
        ids = np.zeros(lanes.count, np.int64)
        ids[granted] = made["id"]
        return ids

    def _forget(self, first: int) -> None:
        """Reserved packets hold nothing until they are written."""
        packets = self.packets
        rows = self.allocation.storage.mask().reshape(packets.capacity, packets.packet_size)
        rows[np.arange(first, packets.given) % packets.capacity] = 0

    def find(self, ids: Array) -> tuple[Array, Array]:
        """The row of each id among the open reservations, and whether it has one."""
        rows = self.open["id"].searchsorted(ids)
        if not len(self.open):
            return rows, np.zeros(len(ids), bool)
        return rows, self.open["id"].take(rows, mode="clip") == ids


class Ends(Observer):
    """The pipes that a launch has used."""

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self.ends: dict[tuple[Packets, bool], End] = {}
        self.sites: dict[Node, int] = {}
        self.next_id = 1
        launch.observe(self)

    def end(self, lanes: Lanes, node: Node, packets: Packets, writes: bool) -> End:
        if (packets, writes) not in self.ends:
            if (packets, not writes) in self.ends:
                lanes.fault(Cause.PIPE_BOTH_ENDS, node)
            end = self.ends[packets, writes] = End(self, packets, writes)
            end.allocation.origin = Origin(node, "uses a pipe with bytes that were never written")
        return self.ends[packets, writes]

    def on_end(self, _: None) -> None:
        for end in self.ends.values():
            for node, site in self.sites.items():
                if len(items := end.open["item"][end.open["site"] == site]):
                    step = Step("reserve", node.site, self.launch.grid.work_item(int(items.min())))
                    fault = Fault(Cause.PIPE_UNCOMMITTED, (step,), len(items), None, {})
                    self.launch.notify("on_fault", fault)
