"""Tables, the values of expressions on their rows, and design matrices."""
