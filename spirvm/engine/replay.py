"""Keeps enough of a launch's memory for the interpreter to show an observer its accesses later."""

from collections.abc import Callable, Container, Mapping, Sequence
from weakref import ref

from spirvm.engine.interpreter.blocks import Blocks
from spirvm.engine.interpreter.run import Run
from spirvm.engine.request import Options
from spirvm.lanes.events import Observer
from spirvm.lanes.launch import Launch
from spirvm.memory.storage import Storage, Window, aligned_zeros

_NO_BYTES = aligned_zeros(0)  # until a copy is run on, if zeros will do


class Replay:
    """It is a `lanes.screens.Replay`, and can be run once."""

    def __init__(self, run: Run, steering: Container[int]) -> None:
        """Only the contents of the `steering` allocations can change what is accessed."""
        assert isinstance(run.arguments, Sequence)
        self._plan, self._ndrange = run.plan, run.ndrange
        self._sub_group_size = run.options.sub_group_size
        self._addresses = [each.address for each in run.space.allocations]
        self._uses: list[tuple[Window, bool]] = []  # of the copies, as all below
        self._variables: dict[int, Storage] = {}  # by number
        variables = {run.plan.globals.numbers[each] for each in run.plan.module_variables}
        copies: dict[Storage, Storage] = {}
        for number, each in enumerate(run.space.allocations):
            writes, storage = each.written and not each.read_only, each.storage
            is_given = each.argument is not None or storage.address is not None
            if each.owned or not (is_given or (writes and number in variables)):
                continue
            copy = copies.setdefault(storage, Storage(_NO_BYTES, True, storage.address))
            if number in steering and copy.data is _NO_BYTES:
                copy.data = storage.data.copy()
            if not is_given:
                self._variables[number] = copy
            elif each.size:
                self._uses.append((Window(copy, each.start, each.size), writes))
        self._arguments = [
            each._replace(storage=copies[each.storage]) if isinstance(each, Window) else each
            for each in run.arguments
        ]
        self._originals = {copy: ref(original) for original, copy in copies.items()}
        self._sizes = {copy: len(original.data) for original, copy in copies.items()}
        self.size = sum(len(copy.data) for copy in self._sizes)

    def uses(self) -> list[tuple[Window, bool]]:
        return [
            (window._replace(storage=original), writes)
            for window, writes in self._uses
            if (original := self._originals[window.storage]())
        ]

    def _resolve(self, address: int) -> Window | None:
        for copy, size in self._sizes.items():
            if copy.address is not None and 0 <= address - copy.address <= size:
                return Window(copy, 0, size)
        return None

    def run(self, make: Callable[[Launch], Observer]) -> Mapping[Storage, ref[Storage]]:
        for copy, size in self._sizes.items():
            if copy.data is _NO_BYTES:
                copy.data = aligned_zeros(size)
        options = Options(frozenset(), resolve=self._resolve, observers=(make,))
        options = options._replace(sub_group_size=self._sub_group_size)
        run = Run(self._plan, self._arguments, self._ndrange, options)
        for number, each in enumerate(run.space.allocations):
            each.storage = self._variables.get(number, each.storage)
            if distance := self._addresses[number] - each.address:  # memory may hold the old one
                run.space.relocate([number], distance)
        run.run(Blocks(self._plan, run.launch.tracks_undefined, options.tuning))
        for copy in self._sizes:
            copy.data = _NO_BYTES
        return self._originals
