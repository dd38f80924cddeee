"""Models of substitution, with one file for each kind of data."""
