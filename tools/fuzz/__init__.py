"""Mutates what spirvm reads. Anything but one of its own errors is a failure."""
