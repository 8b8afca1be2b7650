"""Traces, profiles and coverage of one launch."""
