"""Pointers, loads, stores and copies."""
