"""From the relations of a program and its data to a graph, with a plate for each stochastic relation."""
