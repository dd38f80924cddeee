"""Parses, checks and lowers Stan programs."""
