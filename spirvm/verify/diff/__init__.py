"""Compares two modules, or a module and a device."""
