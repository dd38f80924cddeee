"""`gp(x)`: a Gaussian process, exact or approximated by basis functions."""
