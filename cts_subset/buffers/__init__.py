"""Buffers: flags, sub-buffers, transfers and maps."""
