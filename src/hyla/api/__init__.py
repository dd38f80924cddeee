"""Joins models, methods and results behind the public names."""
