"""A launch's allocations by number, and the addresses that map back to them."""

from bisect import bisect_right, insort
from collections.abc import Callable, Collection, Sequence

import numpy as np

from spirvm.diagnostics import LimitReached
from spirvm.ir.types import Space
from spirvm.lanes.linear import Array, Integer, Ints, wrap64
from spirvm.lanes.values import Pointer, ndarray, plain, pointer_at
from spirvm.memory.allocation import Allocation
from spirvm.memory.storage import Window

Resolve = Callable[[int], Window | None]  # from a host address to its SVM or USM allocation

NULL_PAGE = 1 << 16  # addresses this near to 0 come from a null pointer
_HOST_END = 1 << 48
# By address bits: where variables start, where arguments start, and the gap between neighbours.
_LAYOUT = {64: (1 << 56, _HOST_END + (1 << 40), 1 << 40), 32: (1 << 17, 1 << 29, 1 << 16)}


class Addresses:
    """Hands out virtual addresses: repeatable, aligned, and far from each other."""

    def __init__(self, bits: int, for_arguments: bool) -> None:
        variables, arguments, self.gap = _LAYOUT[bits]
        self.next = arguments if for_arguments else variables
        other = variables if for_arguments else arguments
        self.end = other if other > self.next else 1 << min(bits, 63)

    def room_for(self, size: int) -> int:
        # Not a multiple of the gap: addresses, and distances, still differ once cut to 32 bits.
        return size + -size % NULL_PAGE + NULL_PAGE + self.gap

    def take(self, size: int) -> int:
        address = self.next
        self.next += self.room_for(size)
        if self.next > self.end:
            raise LimitReached("the kernel's memory does not fit the module's address space")
        return address


class AddressSpace:
    def __init__(self, bits: int, resolve: Resolve | None = None) -> None:
        self.bits = bits
        self.allocations = [Allocation(Space.GENERIC, "", "no allocation")]
        self.on_add: Callable[[Allocation], None] | None = None
        self.on_first_address: Callable[[], None] | None = None  # that the kernel gets to see
        self.resolve = resolve
        self._reach: list[tuple[int, int, int]] = []  # first address, last address, number
        self._tables: dict[str, Array] = {}

    def add(self, allocation: Allocation, mapped: bool = True) -> int:
        """Give an allocation its number. Only to a `mapped` one do addresses lead back."""
        number = len(self.allocations)
        self.allocations.append(allocation)
        self._tables.clear()
        if mapped:
            # An overrun by integer arithmetic should still name the allocation that it left.
            slack = _LAYOUT[self.bits][2] // 2 if allocation.storage.address is None else 0
            first, last = allocation.address - slack, allocation.address + allocation.size + slack
            insort(self._reach, (first, last, number))
        return number

    def each_allocation(self, visit: Callable[[Allocation], None]) -> None:
        """Those that the launch has now, and the shared ones that it meets later."""
        earlier = self.on_add

        def on_add(allocation: Allocation) -> None:
            if earlier:
                earlier(allocation)
            visit(allocation)

        self.on_add = on_add
        for allocation in self.allocations:
            visit(allocation)

    def relocate(self, numbers: Collection[int], distance: int) -> None:
        """Move some allocations' addresses, before any has been given out."""
        for number in numbers:
            self.allocations[number].address += distance
        moves = [(distance * (n in numbers), first, last, n) for first, last, n in self._reach]
        self._reach = sorted((first + by, last + by, n) for by, first, last, n in moves)
        self._tables.clear()

    def _table(self, name: str) -> Array:
        if name not in self._tables:
            rows: Sequence[object] = [(0, -1, 0), *self._reach]
            if name != "reach":
                rows = [getattr(allocation, name) for allocation in self.allocations]
            self._tables[name] = np.array(rows, np.int64).T.copy()
        return self._tables[name]

    def attribute(self, pointer: Pointer, name: str) -> Ints:
        """An integer attribute of the allocations pointed into: one, or one a lane."""
        if type(pointer.allocation) is int:
            return int(getattr(self.allocations[pointer.allocation], name))
        return self._table(name).take(pointer.allocation)

    def expose(self) -> None:
        """The kernel may see an address."""
        if tell := self.on_first_address:
            self.on_first_address = None
            tell()

    def to_address(self, pointer: Pointer) -> Ints:
        self.expose()
        addresses = pointer.offsets() + self.attribute(pointer, "address")
        if isinstance(addresses, int):
            return addresses & (1 << self.bits) - 1
        return addresses.view(np.uint64) if self.bits == 64 else addresses.astype(np.uint32)

    def to_pointer(self, address: Integer) -> Pointer:
        address = plain(address)
        if not isinstance(address, ndarray):
            address = wrap64(address)
            number = self._number(address) or self._shared(address)
            return Pointer(number, address - self.allocations[number].address)
        addresses = address.astype(np.int64)
        numbers = self._numbers(addresses)
        if self.resolve is not None and not numbers.all():
            for unknown in np.unique(addresses[numbers == 0]).tolist():
                if not self._number(unknown):
                    self._shared(unknown)
            numbers = self._numbers(addresses)
        return pointer_at(numbers, addresses - self._table("address").take(numbers))

    def _number(self, address: int) -> int:
        at = bisect_right(self._reach, (address, 1 << 64)) - 1
        if at < 0 or address > self._reach[at][1]:
            return 0
        number = self._reach[at][2]
        if self.allocations[number].storage.address is not None and address == self._reach[at][1]:
            return self._shared(address) or number  # one past the end may start a neighbour
        return number

    def _numbers(self, addresses: Array) -> Array:
        firsts, lasts, numbers = self._table("reach")
        at = firsts.searchsorted(addresses, "right") - 1
        found: Array = numbers[at] * ((addresses <= lasts[at]) & (at >= 0))
        return found

    def _shared(self, address: int) -> int:
        """The number of the SVM or USM allocation at a host address, new to this launch."""
        if self.resolve is None or not NULL_PAGE <= address < _HOST_END:
            return 0
        window = self.resolve(address)
        if window is None or window.storage.address is None:
            return 0
        if any(self.allocations[n].storage is window.storage for _, _, n in self._reach):
            return 0
        allocation = Allocation(Space.GLOBAL, "", window.storage.label).attach(window)
        allocation.address = window.storage.address + window.start
        if self.on_add:
            self.on_add(allocation)
        return self.add(allocation)
