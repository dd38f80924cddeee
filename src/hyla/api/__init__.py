"""The public functions of Hyla."""
