"""The methods: NUTS, Metropolis, coupling, the grid and the optimiser."""
