"""Tools for validating compiler output: generated inputs, comparison, reduction and corpora."""
