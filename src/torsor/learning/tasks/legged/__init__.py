"""Velocity tracking for any legged robot."""
