"""Motion through time."""
