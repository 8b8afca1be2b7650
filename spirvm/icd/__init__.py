"""The C ABI over `spirvm.cl`: an installable client driver for any OpenCL loader."""
