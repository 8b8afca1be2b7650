"""The mutation benchmark of `spirvm diff`."""
