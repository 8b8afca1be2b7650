"""Shrinks a failing launch and its modules."""
