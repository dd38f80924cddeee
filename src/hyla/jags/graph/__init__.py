"""A graph of scalar operations, which NumPy builds a whole plate at a time, and its machine code.

Equal nodes are stored once and constants are folded, so sites with the same data share all their work. The
code has a loop for each shape of expression, and so its size does not grow with the rows.
"""
