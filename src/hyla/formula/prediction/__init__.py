"""What the draws of a regression predict."""
