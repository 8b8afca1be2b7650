"""A conformance-style suite that sees only the OpenCL API. See docs/testing.md."""
