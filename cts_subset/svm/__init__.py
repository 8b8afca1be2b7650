"""Shared virtual memory."""
