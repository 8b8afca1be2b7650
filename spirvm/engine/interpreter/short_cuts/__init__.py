"""Quicker ways to run a block or a loop. Each gives the same bytes and findings."""
