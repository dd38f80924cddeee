"""Vectors and C structs for Numba. Importing any module here loads Numba."""
