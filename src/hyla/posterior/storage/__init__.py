"""The run folder: its format, and its reading and writing."""
