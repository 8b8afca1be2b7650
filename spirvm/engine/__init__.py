"""Runs kernels: blocks become functions, and lanes run them in cohorts, batch by batch."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spirvm.engine.executable import Executable

__all__ = ["Executable"]


def __getattr__(name: str) -> Any:
    """On first use, so that `spirvm.engine.request` does not bring in every instruction."""
    if name != "Executable":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from spirvm.engine.executable import Executable

    return Executable
