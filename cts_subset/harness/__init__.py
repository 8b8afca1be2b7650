"""What the tests are written with: a module builder, a device, and tables of operations."""

from cts_subset.harness.builder import Function, Module, Value
from cts_subset.harness.device import Device, Local
from cts_subset.harness.expectations import Expectations

__all__ = ["Device", "Expectations", "Function", "Local", "Module", "Value"]
