"""Regression formulas, as brms reads them, turned into Stan programs."""
