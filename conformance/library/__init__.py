"""The Stan library against mpmath, over extreme arguments."""
