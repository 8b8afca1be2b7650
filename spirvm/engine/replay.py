"""Keeps enough of a launch's memory for the interpreter to show an observer its accesses later."""

from collections.abc import Callable, Container, Mapping, Sequence

from spirvm.engine.interpreter.blocks import Blocks
from spirvm.engine.interpreter.run import Run
from spirvm.engine.request import Options
from spirvm.lanes.events import Observer
from spirvm.lanes.launch import Launch
from spirvm.memory.storage import Bytes, Storage, Window, aligned_zeros


class Replay:
    """It is a `lanes.screens.Replay`, and can be run once."""

    def __init__(self, run: Run, steering: Container[int]) -> None:
        """Only the contents of the `steering` allocations can change what is accessed."""
        assert isinstance(run.arguments, Sequence)
        self._plan, self._ndrange, self._arguments = run.plan, run.ndrange, run.arguments
        self._sub_group_size = run.options.sub_group_size
        self.uses: list[tuple[Window, bool]] = []
        self._contents: dict[Storage, Bytes | None] = {}  # None where zeros will do
        variables = {run.plan.globals.numbers[each] for each in run.plan.module_variables}
        for number, each in enumerate(run.space.allocations):
            if each.owned or not each.size:
                continue
            writes, storage = each.written and not each.read_only, each.storage
            if each.argument is not None or storage.address is not None:
                self.uses.append((Window(storage, each.start, each.size), writes))
            elif not (writes and number in variables):
                continue
            if self._contents.get(storage) is None:
                self._contents[storage] = storage.data.copy() if number in steering else None
        self.size = sum(len(data) for data in self._contents.values() if data is not None)

    def run(self, make: Callable[[Launch], Observer]) -> Mapping[Storage, Storage]:
        copies = {
            each: Storage(
                aligned_zeros(len(each.data)) if data is None else data, True, each.address
            )
            for each, data in self._contents.items()
        }

        def resolve(address: int) -> Window | None:
            for copy in copies.values():
                if copy.address is not None and 0 <= address - copy.address <= len(copy.data):
                    return Window(copy, 0, len(copy.data))
            return None

        def copied(argument: object) -> object:
            if isinstance(argument, Window) and argument.storage in copies:
                return argument._replace(storage=copies[argument.storage])
            return argument

        options = Options(
            frozenset(), sub_group_size=self._sub_group_size, resolve=resolve, observers=(make,)
        )
        run = Run(self._plan, [*map(copied, self._arguments)], self._ndrange, options)
        for each in run.space.allocations:  # the program-scope variables
            each.storage = copies.get(each.storage, each.storage)
        run.run(Blocks(self._plan, run.launch.tracks_undefined, options.tuning))
        return {copy: original for original, copy in copies.items()}
