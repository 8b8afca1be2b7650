"""Allocations, addresses and accesses. No access leaves its allocation, whatever is checked."""
