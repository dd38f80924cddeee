"""The Stan program of a formula: its text, its priors, its likelihood and its target."""
