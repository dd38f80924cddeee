"""The tree sampler: its plan, its state, its loop over the moves, and its tuning."""
