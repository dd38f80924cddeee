"""The kinds of term in a predictor. Each writes itself in Stan, and computes itself from draws."""
