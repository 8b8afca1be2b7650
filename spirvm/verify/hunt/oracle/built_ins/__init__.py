"""The built-in functions that have one exact result. Importing a family registers it."""

from spirvm.verify.hunt.oracle.built_ins import groups, memory, numbers
from spirvm.verify.hunt.oracle.built_ins.registry import CONSTANTS, built_in

__all__ = ["CONSTANTS", "built_in", "groups", "memory", "numbers"]
