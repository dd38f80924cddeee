"""Summaries of a sample of trees."""
