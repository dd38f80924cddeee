"""Finding a local maximum of a log density."""
