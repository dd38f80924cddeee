"""Priors that shrink all the coefficients of a formula together. Each is a file of its own."""
