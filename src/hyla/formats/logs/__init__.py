"""The files in which other samplers log their draws."""
