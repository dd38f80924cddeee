"""Hamiltonian Monte Carlo: NUTS, its coordinates for hierarchies, and the moves that are mixed with it."""
