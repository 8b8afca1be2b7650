"""What can be said against a module without running it."""
