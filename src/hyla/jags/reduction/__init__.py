"""What can be done to a model exactly, so that fewer of its unknowns are left to the sampler."""
