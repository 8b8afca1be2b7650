"""Keeps a launch's memory as it was, so that the interpreter can run it again for an observer."""

from collections.abc import Callable, Mapping, Sequence

from spirvm.engine.interpreter.run import Run
from spirvm.engine.request import Options, Outcome
from spirvm.lanes.events import Observer
from spirvm.lanes.launch import Launch
from spirvm.memory.storage import Storage, Window


class Replay:
    """It is a `lanes.screens.Replay`, and can be run once."""

    def __init__(self, run: Run, interpret: Callable[[Run], Outcome]) -> None:
        self._plan, self._ndrange, self._interpret = run.plan, run.ndrange, interpret
        self._options = Options(frozenset(), sub_group_size=run.options.sub_group_size)
        self.uses: list[tuple[Window, bool]] = []
        self._copies: dict[Storage, Storage] = {}
        variables = {run.plan.globals.numbers[each] for each in run.plan.module_variables}
        for number, each in enumerate(run.space.allocations):
            if each.owned or not each.size:
                continue
            writes = each.written and not each.read_only
            if each.argument is not None or each.storage.address is not None:
                self.uses.append((Window(each.storage, each.start, each.size), writes))
            elif not (writes and number in variables):
                continue
            if each.storage not in self._copies:
                copy = Storage(each.storage.data.copy(), address=each.storage.address)
                self._copies[each.storage] = copy
        assert isinstance(run.arguments, Sequence)
        self._arguments = [*map(self._copied, run.arguments)]
        self.size = sum(len(copy.data) for copy in self._copies)

    def _copied(self, argument: object) -> object:
        if isinstance(argument, Window) and argument.storage in self._copies:
            return argument._replace(storage=self._copies[argument.storage])
        return argument

    def _resolve(self, address: int) -> Window | None:
        for copy in self._copies.values():
            if copy.address is not None and 0 <= address - copy.address <= len(copy.data):
                return Window(copy, 0, len(copy.data))
        return None

    def run(self, make: Callable[[Launch], Observer]) -> Mapping[Storage, Storage]:
        options = self._options._replace(resolve=self._resolve, observers=(make,))
        run = Run(self._plan, self._arguments, self._ndrange, options)
        for each in run.space.allocations:  # the program-scope variables
            each.storage = self._copies.get(each.storage, each.storage)
        self._interpret(run)
        return {copy: original for original, copy in self._copies.items()}
