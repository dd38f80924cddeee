"""Charts of the data beside simulations of them, under the names that R's bayesplot gives them."""
