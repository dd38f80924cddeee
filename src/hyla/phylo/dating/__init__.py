"""The model of a dated tree: its calibrations, with its clocks and its tree prior."""
