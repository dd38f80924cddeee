"""Draws and tree samples, their summaries, diagnostics and verdict, and the run folder."""
