"""Torque laws for a robot on a fixed base."""
