"""Atomic instructions."""
