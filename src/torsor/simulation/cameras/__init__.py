"""A simulation's cameras: where they are, and what they see."""
