"""Quicker ways to run a block or a loop. `tuning.ShortCuts` has a switch for each."""
