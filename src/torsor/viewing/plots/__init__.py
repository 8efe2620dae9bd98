"""Plots against time. matplotlib is imported when `figures` first draws."""
