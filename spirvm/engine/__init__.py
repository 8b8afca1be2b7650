"""Runs kernels: blocks become functions, and lanes run them in cohorts, batch by batch."""
