"""The OpenCL API, with C's names and order of arguments.

Lengths come from the values, results are returned, and errors raise `CLError`.
"""

from typing import Any as _Any

from spirvm.cl import registry as _registry
from spirvm.runtime import constants as _constants
from spirvm.runtime.constants import *  # noqa: F403
from spirvm.runtime.errors import CLError as CLError
from spirvm.runtime.float_mode import DefaultFloatMode as _DefaultFloatMode


def __getattr__(name: str) -> _Any:
    """A function's module is loaded at its first use, so a feature costs nothing until then."""
    if name == "__all__":
        return __dir__()
    with _DefaultFloatMode():  # a module works out its constants as it loads
        found = _registry.find(name) if name.startswith("cl") else None
    if found:
        globals()[name] = found
        return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    functions = [name for name, entry in _registry.entries().items() if name not in entry.aliases]
    return ["CLError", *functions, *(name for name in vars(_constants) if name.startswith("CL_"))]
