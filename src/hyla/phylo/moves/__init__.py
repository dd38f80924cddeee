"""The proposals of the sampler. Both kinds of tree share those of the parameters."""
