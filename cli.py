#!/usr/bin/env python3
"""Runs the command line from a checkout."""

from spirvm.commands import main

if __name__ == "__main__":
    main()
