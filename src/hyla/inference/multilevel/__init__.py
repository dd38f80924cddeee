"""NUTS for multilevel models, in coordinates where the effects are standard normals whatever their scales.

Given the scales, the posterior of all coefficients and group effects is near a normal. Hyla standardises them
by that normal's mean and Cholesky factor, which change with the scales (after Osmundsen, Kleppe and
Liesenfeld 2021). If the normal is exact, as under a normal likelihood, that integrates the effects out. The
density is always the model's own, with the Jacobian of this map, so no error here can change the posterior.
"""
