"""Runs kernels: in the interpreter, over arrays of lanes, or as native code."""
