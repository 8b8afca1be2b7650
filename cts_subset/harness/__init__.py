"""What the tests are written with: a module builder, a device, and tables of operations."""

from cts_subset.harness.builder import Function, Module, Value
from cts_subset.harness.device import Device, Local

__all__ = ["Device", "Function", "Local", "Module", "Value"]
