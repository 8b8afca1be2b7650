from collections.abc import Iterator

import numpy as np

from spirvm.diagnostics import Finding, Kind, Step
from spirvm.diagnostics.events import Semantics
from spirvm.lanes.events import Access, Barrier, Observer
from spirvm.lanes.grid import Batch
from spirvm.lanes.launch import Launch
from spirvm.lanes.linear import Array
from spirvm.memory.allocation import Allocation


class ImageFences(Observer):
    """Finds a work-item that reads a texel which it wrote, with no image fence between.

    Misses it where the two accesses go through different arguments.
    """

    def __init__(self, launch: Launch, images: list[Allocation]) -> None:
        super().__init__(launch)
        # A work-item has a stamp of its own from one fence to the next, and leaves it on texels.
        self.stamps = np.zeros(0, np.int64)
        self.issued = 0
        self.texels = {
            each: np.zeros(each.size // each.image.format.size, np.int64)
            for each in images
            if each.image
        }
        for image in images:
            image.watched = True

    def _fresh(self, count: int) -> Array:
        self.issued += count
        return np.arange(self.issued, self.issued - count, -1)

    def on_batch(self, batch: Batch) -> None:
        self.stamps = self._fresh(batch.count)

    def on_barrier(self, barrier: Barrier) -> None:
        if barrier.ordering.semantics & Semantics.IMAGE_MEMORY:
            self.stamps[barrier.lanes.index] = self._fresh(barrier.lanes.count)

    def on_access(self, access: Access) -> Iterator[Finding]:
        region, lanes = access.region, access.region.lanes
        image = region.allocation
        if (texels := self.texels.get(image)) is None or image.image is None:
            return
        at = (region.positions() - image.start) // image.image.format.size
        stamps = lanes.of_batch(self.stamps)
        if access.action != "read":
            texels[at] = stamps
        elif (stale := texels.take(at) == stamps).any():
            first, count = lanes.first(stale)
            yield Finding(
                Kind.IMAGE_MISUSE,
                self.launch.kernel,
                "reads a texel that the same work-item wrote, with no image fence between",
                (Step("read", access.node.site, lanes.work_item(first)),),
                image.place(region.offset(first), access.size),
                count,
                "call atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, ...) after the write",
            )
