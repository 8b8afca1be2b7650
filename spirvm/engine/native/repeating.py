"""Spares a launch its set-up, if it differs from an earlier one only in its buffers and scalars."""

from collections.abc import Hashable, Sequence

from spirvm.engine.native.attempt import Attempt
from spirvm.engine.native.variant import Slot
from spirvm.engine.request import NDRange, Options
from spirvm.ir import types
from spirvm.ir.program import Program
from spirvm.memory.storage import Window

_MOST_KEPT = 16
_NO_OPTIONS = Options()


def _overlap(extents: list[tuple[int, int]]) -> bool:
    end = 0
    for start, size in sorted(extents):
        if start < end:
            return True
        end = start + size
    return False


class Repeats:
    """One kernel's finished attempts, without their buffers. Each serves one launch at a time."""

    def __init__(self, program: Program) -> None:
        self._kept: dict[Hashable, Attempt] = {}
        self._scalars: dict[int, int] = {}  # by parameter, its place among the arguments' words
        word = 0
        for index, node in enumerate(program.body.parameters):
            if isinstance(node.type, types.Scalar) and node.type.bits == 8 * node.type.size:
                self._scalars[index] = word
            word += node.type.leaves

    def _outline(self, arguments: Sequence[object], ndrange: NDRange, options: Options) -> Hashable:
        """All that the set-up depends on, provided that no two buffers overlap."""
        outline: list[Hashable] = [ndrange, options.checks, options.sub_group_size, options.threads]
        for index, argument in enumerate(arguments):
            if type(argument) is Window:
                storage = argument.storage
                is_whole, writeable = storage.defined is None, storage.data.flags.writeable
                outline += argument[1:], storage.address, storage.freed, is_whole, writeable
            elif index not in self._scalars:
                outline.append(argument)
        return tuple(outline)

    def keep(self, attempt: Attempt) -> None:
        """The attempt has just finished."""
        run, variant = attempt.run, attempt.variant
        assert isinstance(arguments := run.arguments, Sequence)
        windows = [each for each in arguments if type(each) is Window]
        if attempt.outline is None:
            hosts = [attempt.allocations[number] for number in attempt.hosts]
            slots = (each for each in attempt.compiled.written.slots if isinstance(each, Slot))
            if (
                variant.captured
                or any(slot.name == "address" for slot in slots)
                or any(memory.masked for memory in map(variant.memories.__getitem__, attempt.hosts))
                or any(each.argument is None and not each.read_only for each in hosts)
                or len({window.storage for window in windows}) < len(windows)
                or len(self._kept) == _MOST_KEPT
            ):
                return
            attempt.outline = self._outline(arguments, run.ndrange, run.options)
            attempt.buffers = [
                (number, each.argument)
                for number, each in enumerate(attempt.allocations)
                if each.argument is not None and type(arguments[each.argument]) is Window
            ]
        for number, _ in attempt.buffers:
            attempt.allocations[number].detach()
        run.begin((), _NO_OPTIONS)
        self._kept[attempt.outline] = attempt

    def take(
        self, arguments: Sequence[object], ndrange: NDRange, options: Options
    ) -> Attempt | None:
        """One that is ready for this launch. Its `run` must not be interpreted."""
        if not self._kept or not (
            attempt := self._kept.pop(self._outline(arguments, ndrange, options), None)
        ):
            return None
        storages, extents = set(), []
        for number, index in attempt.buffers:
            assert isinstance(window := arguments[index], Window)
            attempt.allocations[number].storage = window.storage
            attempt.hosts[number] = host = window.storage.data.ctypes.data + window.start
            storages.add(window.storage)
            extents.append((host, window.size))
        if len(storages) < len(extents) or _overlap(extents):
            return None
        for index, word in self._scalars.items():
            assert isinstance(value := arguments[index], bytes)
            attempt.arguments[word] = int.from_bytes(value, "little")
        attempt.run.begin(arguments, options)
        return attempt

    def clear(self) -> None:
        self._kept.clear()
