"""The OpenCL API, with C's names and order of arguments.

Lengths come from the values, results are returned, and errors raise `CLError`.
"""

from typing import Any as _Any

from spirvm.cl import registry as _registry
from spirvm.runtime import constants as _constants
from spirvm.runtime.constants import *  # noqa: F403
from spirvm.runtime.errors import CLError as CLError


def __getattr__(name: str) -> _Any:
    """A function's module is loaded at its first use, so a feature costs nothing until then."""
    if name == "__all__":
        return __dir__()
    if name.startswith("cl") and (found := _registry.find(name)):
        globals()[name] = found.python
        return found.python
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    _registry.load_all()
    functions = [name for name, entry in _registry.ENTRIES.items() if entry.public]
    return ["CLError", *functions, *(name for name in vars(_constants) if name.startswith("CL_"))]
