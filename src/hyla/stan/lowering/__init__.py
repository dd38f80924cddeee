"""From a checked syntax tree and its data to the loop language."""
