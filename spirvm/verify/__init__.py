"""Tools for validating compiler output: made-up inputs, comparison, reduction and corpora."""
