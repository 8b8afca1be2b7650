"""Who made a module, and every allowance that follows. Nothing else asks which compiler it was."""
