"""An interpreter of OpenCL C source, for the part of the language that generated programs use.

It works on Python's integers and imports nothing else of spirvm, so it shares no fault with a
compiler or with the engine. Where the language gives a program no single result, it gives none.
"""

from spirvm.verify.hunt.oracle.launch import Inputs, Run, evaluate
from spirvm.verify.hunt.oracle.types import NoResult

__all__ = ["Inputs", "NoResult", "Run", "evaluate"]
