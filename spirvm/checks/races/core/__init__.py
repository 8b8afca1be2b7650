"""The exact check of accesses against happens-before. It knows of no filter."""
