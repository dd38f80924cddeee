"""The priors of dated trees, one in each file. `prior` has their interface, and `registry` lists them."""
