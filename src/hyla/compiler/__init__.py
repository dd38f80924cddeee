"""A small loop language: simplify it, differentiate it, emit machine code. Knows nothing of Stan."""
