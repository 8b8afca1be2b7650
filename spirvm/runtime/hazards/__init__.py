"""Finds the host's mistakes with memory."""
