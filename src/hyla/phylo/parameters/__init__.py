"""The parameters of an analysis: their priors, the table that holds them, and which subsets share them."""
