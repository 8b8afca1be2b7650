"""cl_khr_command_buffer and its mutable dispatch."""
