"""Barriers, and what a work-group or sub-group computes together."""
