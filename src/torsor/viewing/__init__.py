"""Seeing robots, simulations and recordings."""
