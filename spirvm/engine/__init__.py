"""Runs kernels: blocks become functions, and lanes run them in cohorts, batch by batch."""

from spirvm.engine.executable import Executable

__all__ = ["Executable"]
