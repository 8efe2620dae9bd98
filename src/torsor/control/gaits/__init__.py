"""Stepping on level ground: when each foot is down, where it goes next, and the torques that take it there."""
