"""Instructions on numbers and bools."""
