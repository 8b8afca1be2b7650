"""The debugger: a launch that can be paused, looked into, and replayed to any earlier moment."""
