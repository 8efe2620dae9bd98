"""Distances and contacts between shapes. For a whole scene, see `torsor.World`."""

from torsor.collision.checker import Checker
from torsor.collision.queries import contacts, distance
from torsor.collision.results import Clearance, Contacts, Hit, Patch, RayHits

__all__ = ["Checker", "Clearance", "Contacts", "Hit", "Patch", "RayHits", "contacts", "distance"]
