"""Rewrites that make a body ready to run. None computes, so none can hide a compiler's bug."""
