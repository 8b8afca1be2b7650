"""Finds which allocation each access uses, and gives it its place and its screens."""
