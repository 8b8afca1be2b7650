"""Types and layout, SSA functions, the decoder and control-flow analysis."""

from spirvm.ir.module import Module, decode

__all__ = ["Module", "decode"]
