"""An OpenCL 3.1 device that runs SPIR-V on NumPy and reports undefined behaviour.

Only what this module and `spirvm.cl` export is public.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spirvm.cl import CLError
    from spirvm.diagnostics import (
        Error,
        Finding,
        InvalidModule,
        LimitReached,
        UndefinedBehavior,
        Unsupported,
    )
    from spirvm.host.program import Program, Result, load
    from spirvm.host.values import Local

__version__ = "0.2.0"
__all__ = [
    "CLError",
    "Error",
    "Finding",
    "InvalidModule",
    "LimitReached",
    "Local",
    "Program",
    "Result",
    "UndefinedBehavior",
    "Unsupported",
    "load",
]

# Imported on first use, so that `spirvm --help` and the ICD pay only for what they need.
_HOMES = {
    **dict.fromkeys(
        ("Error", "Finding", "InvalidModule", "LimitReached", "UndefinedBehavior", "Unsupported"),
        "spirvm.diagnostics",
    ),
    "CLError": "spirvm.cl",
    "Local": "spirvm.host.values",
    "Program": "spirvm.host.program",
    "Result": "spirvm.host.program",
    "load": "spirvm.host.program",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "cl":
            return import_module("spirvm.cl")
        if name not in _HOMES:
            raise AttributeError(f"module 'spirvm' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return [*__all__, "cl"]
