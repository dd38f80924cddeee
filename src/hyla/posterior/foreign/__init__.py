"""Runs of other programs, put together from their files."""
