"""The race detector. `detector` says what it finds and what it can miss."""
