"""The sampler of dated trees. It shares the likelihood and the moves of parameters with unrooted trees."""
