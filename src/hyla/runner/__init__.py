"""Drives chains: threads, seeds, progress and stopping."""
