"""Runs one task over many modules: each under limits, here or on a cluster, and resumably."""
