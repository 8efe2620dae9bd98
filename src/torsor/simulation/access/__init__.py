"""Reads and writes the worlds' memory for Python, in compiled loops."""
