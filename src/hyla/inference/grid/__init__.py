"""The grid approximation: choosing its limits, evaluating it, and measuring what it leaves out."""
