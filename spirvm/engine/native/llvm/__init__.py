"""Writes a graph as LLVM text, made only of numbers and our own names, and compiles it."""
