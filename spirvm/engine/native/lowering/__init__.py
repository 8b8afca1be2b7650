"""Each SPIR-V instruction as operations on single numbers, with its checks as doubts."""
