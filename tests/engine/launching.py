"""Launches a kernel on the engine itself, which takes options that no way in offers."""

import numpy as np

from spirvm.checks import observers
from spirvm.diagnostics import DEFAULT_CHECKS
from spirvm.engine.executable import Executable
from spirvm.engine.request import NDRange, Options
from spirvm.ir.module import decode
from spirvm.memory.storage import LocalSize, Storage, Window


def load(module):
    return Executable(decode(module))


def _argument(value):
    if isinstance(value, np.ndarray):
        return Window(Storage(value.reshape(-1).view(np.uint8)), 0, value.nbytes)
    return LocalSize(value) if type(value) is int else value.tobytes()


def launch(executable, name, values, items, group, checks=DEFAULT_CHECKS, **options):
    """An array is a buffer, a NumPy scalar a value, and an int some bytes of local memory."""
    chosen = Options(checks=checks, observers=observers(checks), timeout=120, **options)
    sizes = NDRange(items, group, (0,) * len(items))
    return executable.launch(name, [*map(_argument, values)], sizes, chosen)


def outcome(executable, name, values, items, group, **options):
    """The bytes of copies of the buffers after a launch, and its findings."""
    values = [value.copy() if isinstance(value, np.ndarray) else value for value in values]
    found = launch(executable, name, values, items, group, **options).findings
    findings = {(str(f.kind), f.steps[0].site.position, f.occurrences) for f in found}
    return [value.tobytes() for value in values if isinstance(value, np.ndarray)], findings
