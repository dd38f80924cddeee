"""Trees as the sampler holds them, and the constraints on their topology."""
