"""The compiled half of the tree sampler. Importing any module here loads Numba."""
