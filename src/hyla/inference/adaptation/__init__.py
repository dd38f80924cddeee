"""What warm-up tunes: the step size and the metric, and the windows in which it does so."""
