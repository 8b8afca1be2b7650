"""A graph of operations on single numbers, between a Program and LLVM."""
