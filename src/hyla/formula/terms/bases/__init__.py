"""The bases of smooths, and how each becomes a mixed model.

The prior of a smooth depends on how its basis and penalty are scaled, so both are scaled as in mgcv, which
brms uses.
"""
