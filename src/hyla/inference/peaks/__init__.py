"""The search, during warm-up, for other peaks of a posterior and for signs that it is improper."""
