"""Regions of the tree that are in doubt, which get more of the sampler's time than the rest."""
