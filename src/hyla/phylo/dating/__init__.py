"""Dated trees: their priors, clocks and calibrations."""
