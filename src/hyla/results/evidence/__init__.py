"""The evidence of a model, and the Bayes factor of a claim within one."""
