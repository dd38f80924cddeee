"""What the sampler adds for dated trees."""
