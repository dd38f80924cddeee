"""The methods of inference. Each takes a model and its options, and gives a run."""
