"""The order of commands: wait lists, user events, markers, callbacks and profiling."""
