"""The fits that the methods give, and all that can be asked of them."""
