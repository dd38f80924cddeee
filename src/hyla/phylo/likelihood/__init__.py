"""The likelihood of a tree: in plain NumPy in `pruning`, and compiled in the other files."""
