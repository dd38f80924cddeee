"""Group terms, such as `(x | g)`."""
