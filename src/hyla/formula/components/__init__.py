"""The kinds of term in a linear predictor. Each writes itself in Stan, and computes itself from draws."""
