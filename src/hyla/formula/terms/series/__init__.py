"""Terms that correlate the rows of a series in time: `ar`, `ma`, `arma`, `cosy` and `unstr`."""
