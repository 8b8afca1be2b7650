"""What the source would show at a finding. It is loaded with the first one."""
