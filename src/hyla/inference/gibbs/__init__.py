"""NUTS within Gibbs, for models with discrete unknowns that cannot be summed out."""
