"""Hyla beside its peers, in one run, as ratios of CPU time."""
