"""Checks of a tree model: of its dates before a run, and of its priors and its fit afterwards."""
