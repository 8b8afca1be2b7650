"""Spares a launch its set-up, if it differs from an earlier one only in its buffers and scalars."""

import weakref
from collections.abc import Hashable, Sequence
from itertools import pairwise

from spirvm.engine.native.attempt import Attempt
from spirvm.engine.native.variant import Slot
from spirvm.engine.request import NDRange, Options
from spirvm.ir import types
from spirvm.ir.program import Program
from spirvm.lanes.screens import Screened
from spirvm.memory.allocation import Allocation
from spirvm.memory.storage import Window, address_of

_MOST_KEPT = 16
_NO_OPTIONS = Options()


class _Buffer:
    def __init__(self, number: int, allocation: Allocation, index: int) -> None:
        self.number, self.allocation, self.index = number, allocation, index
        self.latest = weakref.ref(allocation.storage)


class Repeat:
    """A finished attempt, which holds no buffer between launches."""

    def __init__(self, attempt: Attempt, outline: Hashable, arguments: Sequence[object]) -> None:
        self.attempt, self.outline, self._run = attempt, outline, attempt.run
        self._buffers = [
            _Buffer(number, each, each.argument)
            for number, each in enumerate(self._run.space.allocations)
            if each.argument is not None and type(arguments[each.argument]) is Window
        ]
        observers = self._run.options.observers
        self._settled = {make for make in observers if isinstance(make, Screened) and make.settled}

    def attach(self, arguments: Sequence[object], options: Options) -> bool:
        """Whether it serves this launch."""
        run, hosts = self._run, self.attempt.description.hosts
        moved = False
        for buffer in self._buffers:
            assert type(window := arguments[buffer.index]) is Window
            storage = buffer.allocation.storage = window.storage
            if buffer.latest() is not storage:
                buffer.latest, moved = weakref.ref(storage), True
                hosts[buffer.number] = address_of(storage.data) + window.start
        if moved and self._overlap():
            return False
        run.begin(arguments, options)
        for make in set(options.observers) - self._settled:
            if not isinstance(make, Screened) or not make.applies(run.launch):
                return False
        return True

    def _overlap(self) -> bool:
        """Whole storages count, so one that is given twice does."""
        hosts = self.attempt.description.hosts
        wholes = sorted(
            (hosts[number] - each.start, max(len(each.storage.data), 1))
            for number, each in ((buffer.number, buffer.allocation) for buffer in self._buffers)
        )
        return any(start + size > later for (start, size), (later, _) in pairwise(wholes))

    def detach(self) -> None:
        for buffer in self._buffers:
            buffer.allocation.detach()
        self._run.begin((), _NO_OPTIONS)


def _can_repeat(attempt: Attempt, arguments: Sequence[object]) -> bool:
    windows = [each for each in arguments if type(each) is Window]
    hosts = map(attempt.run.space.allocations.__getitem__, attempt.description.hosts)
    slots = (each for each in attempt.compiled.written.slots if isinstance(each, Slot))
    variant, parameters = attempt.description.variant, attempt.run.plan.program.body.parameters
    return not (
        variant.captured
        or variant.followed
        # The others are members of a struct, whose bytes do not say what they lead to.
        or len(variant.pointers) > sum(isinstance(each.type, types.Pointer) for each in parameters)
        or any(slot.name == "address" for slot in slots)
        or any(each.argument is None and not each.read_only for each in hosts)
        or len({window.storage for window in windows}) < len(windows)
    )


class Repeats:
    """One kernel's. Each serves one launch at a time."""

    def __init__(self, program: Program) -> None:
        self._kept: dict[Hashable, Repeat] = {}
        self._scalars: dict[int, int] = {}  # by parameter, its place among the arguments' words
        word = 0
        for index, node in enumerate(program.body.parameters):
            if isinstance(node.type, types.Scalar) and node.type.bits == 8 * node.type.size:
                self._scalars[index] = word
            word += node.type.leaves

    def outline(self, arguments: Sequence[object], ndrange: NDRange, options: Options) -> Hashable:
        """All that the set-up depends on, provided that no two buffers overlap."""
        outline: list[Hashable] = [ndrange, options.checks, options.sub_group_size, options.threads]
        outline += options.seed, options.denormals, options.probe is None
        for index, argument in enumerate(arguments):
            if type(argument) is Window:
                storage = argument.storage
                is_whole, writeable = storage.defined is None, storage.data.flags.writeable
                outline += argument[1:], storage.address, storage.freed, is_whole, writeable
            elif index not in self._scalars:
                outline.append(argument)
        return tuple(outline)

    def add(self, attempt: Attempt, outline: Hashable) -> None:
        """The attempt has just finished a launch that began with this outline."""
        assert isinstance(arguments := attempt.run.arguments, Sequence)
        if _can_repeat(attempt, arguments):
            self.put_back(Repeat(attempt, outline, arguments))
            if len(self._kept) > _MOST_KEPT:
                self._kept.pop(next(iter(self._kept)), None)

    def take(
        self, arguments: Sequence[object], ndrange: NDRange, options: Options
    ) -> Repeat | None:
        """One that is ready for this launch. Its `run` must not be interpreted."""
        repeat = self._kept.pop(self.outline(arguments, ndrange, options), None)
        if not repeat or not repeat.attach(arguments, options):
            return None
        words = repeat.attempt.description.arguments
        for index, word in self._scalars.items():
            assert isinstance(value := arguments[index], bytes)
            words[word] = int.from_bytes(value, "little")
        return repeat

    def put_back(self, repeat: Repeat) -> None:
        repeat.detach()
        self._kept[repeat.outline] = repeat

    def clear(self) -> None:
        self._kept.clear()
