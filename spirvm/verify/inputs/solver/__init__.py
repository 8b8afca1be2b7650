"""Aims inputs with z3, by concolic execution: conditions are solved along paths that really ran.

A solution is only a proposal. It is run like any other input, so an inexact term costs a trial
and never a verdict.
"""
