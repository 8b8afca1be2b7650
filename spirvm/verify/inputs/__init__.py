"""Generates launches for a kernel."""
