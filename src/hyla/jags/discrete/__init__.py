"""Discrete unknowns: summing them out by variable elimination, or updating them element by element."""
