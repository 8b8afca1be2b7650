"""One native run of a launch. Unless it ends clean, memory is put back as it was."""

from collections.abc import Iterator

import numpy as np

from spirvm.engine.interpreter.run import Run
from spirvm.engine.native import workers
from spirvm.engine.native.compiling import Compiled
from spirvm.engine.native.describing import Description
from spirvm.engine.native.layout import Extent, Layout
from spirvm.engine.native.llvm.kernel import Control
from spirvm.engine.native.llvm.saving import CHUNK_BYTES, State, table_bytes
from spirvm.engine.native.scratch import SCRATCH
from spirvm.engine.native.verdicts import Doubt

_DOUBTS = list(Doubt)


class Attempt:
    def __init__(
        self, run: Run, description: Description, compiled: Compiled, threads: int
    ) -> None:
        """Raises Declined."""
        self.run, self.description, self.compiled = run, description, compiled
        self.threads, self.seconds = threads, 0.0  # the latter of all threads together
        self._layout = layout = Layout(run, description, compiled, threads)
        self._allocations, self._variant = run.space.allocations, description.variant
        ranges = compiled.written.ranges if layout.tasks > 1 else ()
        self._exclusive = compiled.exclusive.intersection(ranges)
        self._apart = [each for each in self._variant.apart if compiled.stored.intersection(each)]
        self._written = [n for n in description.hosts if self._allocations[n].written]

    def _stop(self) -> None:
        self._layout.control[Control.STOP] = 1

    def _tick(self) -> None:
        groups, grid = self._layout.control[Control.FINISHED_GROUPS], self.description.grid
        self.run.finished = grid.item_count * groups // grid.group_count
        self.run.tick()

    def _span(self, number: int) -> range:
        """The host's addresses between which an allocation was used."""
        key, host = self._variant.span(number), self.description.hosts[number]
        ranges = self._layout.ranges(key) if key in self.compiled.written.ranges else []
        return range(host + ranges[0][0], host + max(x for _, x in ranges)) if ranges else range(0)

    def _saved(self, extent: Extent) -> Iterator[tuple[int, int]]:
        """The runs of bytes that have a copy."""
        table = np.frombuffer(
            self._layout.control_bytes, np.uint8, table_bytes(extent.size), extent.table
        )
        edges = np.diff(table[::2] == State.SAVED, prepend=False, append=False).nonzero()[0]
        return zip(*(edges.reshape(-1, 2).T * CHUNK_BYTES).tolist(), strict=True)

    def _roll_back(self) -> None:
        layout, scratch = self._layout, SCRATCH.plain.bytes
        for number in self.compiled.stored:
            leader, first = self.description.leaders[number], layout.before(number)
            extent, own = layout.extents[leader], self._allocations[number]
            planes = [own.storage.data[own.start - first :]]
            planes += [layout.mask(leader)] if self._variant.memories[number].masked else []
            for start, end in self._saved(extent):
                part = slice(max(start, first), min(end, first + own.size))
                changed = extent.changed is None or scratch[extent.changed :][part] != 0
                for at, plane in enumerate(planes):
                    copy = scratch[extent.copy + at * extent.size :]
                    np.copyto(plane[part], copy[part], where=changed)

    def _settle_masks(self) -> None:
        """As the interpreter leaves them."""
        for number in self._written:
            storage = self._allocations[number].storage
            if (mask := storage.defined) is not None:
                ends_are_set = not len(mask) or mask[0] == mask[-1] == 0xFF
                is_whole = ends_are_set and mask.min(initial=0xFF) == 0xFF
                if is_whole or not self.run.launch.tracks_memory:
                    storage.defined = None

    def _verdict(self, codes: list[int]) -> Doubt | None:
        if any(codes):
            doubts = [_DOUBTS[code - 1] for code in codes if code]
            return next((each for each in doubts if each is not Doubt.STOPPED), doubts[0])
        for pair in self._apart:
            a, b = map(self._span, pair)
            if a.start < b.stop and b.start < a.stop:
                return Doubt.ALIASED
        for leader in self._exclusive:
            if self._layout.tasks_overlap(leader):
                return Doubt.SHARED
        return None

    def _run(self, here: bool) -> Doubt | None:
        layout, run = self._layout, self.compiled.function.run
        layout.fill(here)
        is_clean, last_ticket = False, None if layout.has_shadows else 0
        try:
            codes, self.seconds = workers.run(run, layout.addresses, here, self._stop, self._tick)
            if not any(codes):
                last_ticket = layout.control[Control.LAST_TICKET]
            doubt = self._verdict(codes)
            is_clean = doubt is None
        finally:
            if not is_clean:
                self._roll_back()
            SCRATCH.release(last_ticket)
        if is_clean:
            self._settle_masks()
        return doubt

    def finish(self, here: bool) -> Doubt | None:
        """With `here`, this thread takes part, and gives up if that takes long."""
        return workers.in_turn(lambda: self._run(here), self.run.tick)
