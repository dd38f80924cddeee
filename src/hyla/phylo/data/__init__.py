"""An alignment's sites as the characters and site patterns that the likelihood reads."""
