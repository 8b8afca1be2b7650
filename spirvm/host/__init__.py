"""The short Python form, and launches and their arguments as plain data."""
