"""Molecular clocks, which turn the durations of branches into their lengths."""
