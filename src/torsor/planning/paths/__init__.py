"""Paths among obstacles, which are proved clear along their whole length."""
