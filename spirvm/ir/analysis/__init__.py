"""Facts about a program, each computed in one place."""
