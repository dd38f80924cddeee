"""The data of a fit, row by row. Cross-validation, predictive checks and ArviZ need nothing else."""
