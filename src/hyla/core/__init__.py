"""What every part shares: errors, the model, target and chain protocols, and the tree as arrays."""
