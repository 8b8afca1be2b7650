"""Words to typed SSA."""
