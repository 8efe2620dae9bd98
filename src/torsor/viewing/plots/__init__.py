"""Plots against time. Only `figures` uses matplotlib, and imports it when it first draws."""
