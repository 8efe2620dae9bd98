"""Motions as functions of time: polynomials, the fastest timing of a path, and whether a robot can follow one."""
