"""JAGS's distributions. Each turns its parameters into those of Stan's library, which has the mathematics."""
