"""Stills and animations, drawn on the processor."""
