"""The NumPy interpreter: cohorts of lanes, and their schedule."""
