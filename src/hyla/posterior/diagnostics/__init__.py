"""The statistics by which a run is judged."""
