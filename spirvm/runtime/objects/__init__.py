"""OpenCL's objects."""
