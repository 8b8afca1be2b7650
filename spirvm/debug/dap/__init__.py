"""The Debug Adapter Protocol, through which editors drive the debugger."""
