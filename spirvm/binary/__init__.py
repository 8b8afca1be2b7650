"""Words to instructions and back, driven by tables generated from the Khronos grammar."""

from spirvm.binary.instruction import Binary, Instruction
from spirvm.binary.parser import parse

__all__ = ["Binary", "Instruction", "parse"]
