"""The text of formulas and priors, read into expressions and terms."""
