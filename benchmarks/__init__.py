"""Measurements beside Oclgrind and PoCL. `python -m benchmarks --help` lists them."""
