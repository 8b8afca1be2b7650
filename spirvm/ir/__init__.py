"""Types and layout, SSA functions, the decoder and control-flow analysis."""
