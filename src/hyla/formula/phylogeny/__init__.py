"""Regression across species: the trees behind `(1 | gr(species, cov = tree))`."""
