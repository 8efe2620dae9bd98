"""Derivatives of the step. Its own source is compiled to record them, and a world is replayed in that form."""
