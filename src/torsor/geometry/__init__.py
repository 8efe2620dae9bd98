"""Shapes."""

from torsor.geometry.shapes import Box, Capsule, Cylinder, Mesh, Shape, Sphere, Vector3

__all__ = ["Box", "Capsule", "Cylinder", "Mesh", "Shape", "Sphere", "Vector3"]
