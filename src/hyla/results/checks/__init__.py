"""For each kind of model: its priors, the factors of its posterior, and what it predicts."""
