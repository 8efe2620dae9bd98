"""Writes SDF's <surface>, which URDF's <gazebo> takes too."""

from collections.abc import Mapping

import numpy as np

from torsor.arguments import Array
from torsor.formats.contact_bits import contact_bits
from torsor.formats.extensions import GROUP, MASK
from torsor.formats.losses import Losses
from torsor.formats.sdf.surfaces import ALL_BITS, BITS, UNIT_TORSION, UNMASKED, group_and_mask
from torsor.formats.xml.writer import Node
from torsor.geometry import Mesh, TriangleMesh
from torsor.model import Geometry, Joint, Model
from torsor.model.description import WORLD
from torsor.model.surfaces import PLAIN, Surface


class SurfaceWriter:
    """Writes the surfaces of one model, and reports what they lose. `has_masks` says whether they need masks.

    Masks that came from SDF are written as they were. Any others get bitmasks by which the model's own shapes meet as
    they did, and Torsor's own bits beside those.
    """

    def __init__(self, model: Model, losses: Losses) -> None:
        surfaces = [geometry.surface for link in model.links for geometry in link.collisions]
        self._bitmasks = {_bits(surface): _as_read(*_bits(surface)) for surface in surfaces}
        self.has_masks = not self._bitmasks.keys() <= {_bits(PLAIN), UNMASKED}
        self._needs_own_bits = None in self._bitmasks.values()
        if self.has_masks and self._needs_own_bits:
            nearest = contact_bits(surfaces, BITS)
            self._bitmasks = {bits: nearest.get(bits) if all(bits) else (0, 0) for bits in self._bitmasks}
            losses.warn(f"more than {BITS} kinds of contact group", [model.name] * (not nearest), "for Torsor alone")
        for link in model.links:
            for surface in (geometry.surface for geometry in link.collisions):
                losses.warn("rolling friction", [link.name] * (surface.rolling_friction > 0))
                losses.warn("moving surfaces", [link.name] * surface.is_moving)
                losses.warn("soft surfaces", [link.name] * (surface.stiffness != PLAIN.stiffness))
            hulls = [link.name] * any(map(is_mesh_hull, link.collisions))
            losses.note("mesh that collides as its hull", hulls, "marked for Torsor alone")

    def fill(self, node: Node, geometry: Geometry, parent: tuple[str, Array]) -> None:
        """`parent` is the link that the joint of the shape's link is on, and that link's axes in it."""
        surface = geometry.surface
        friction = node.add("friction")
        ode = friction.add("ode")
        ode.add("mu", surface.friction)
        ode.add("mu2", surface.cross_friction if surface.is_directional else surface.friction)
        if surface.is_directional:
            frames = {"own": (None, geometry.pose[:3, :3].T), "parent": parent, "world": (WORLD, np.eye(3))}
            frame, R = frames[surface.friction_frame]
            ode.add("fdir1", R @ surface.friction_direction, **{"gz:expressed_in": frame})
        if surface.torsional_friction:
            torsional = friction.add("torsional")
            torsional.add("coefficient", UNIT_TORSION)
            torsional.add("patch_radius", surface.torsional_friction)
        if surface.restitution:
            bounce = node.add("bounce")
            bounce.add("restitution_coefficient", surface.restitution)
            bounce.add("threshold", 0)
        if self.has_masks:
            self._fill_contact(node.add("contact"), surface)

    def _fill_contact(self, node: Node, surface: Surface) -> None:
        if self._needs_own_bits:
            node.attributes |= {GROUP: hex(surface.group), MASK: hex(surface.mask)}
        category, collide = self._bitmasks[_bits(surface)] or (ALL_BITS, ALL_BITS)
        node.add("collide_bitmask", collide)
        if category != collide:
            node.add("category_bitmask", category)


def is_mesh_hull(geometry: Geometry) -> bool:
    return bool(geometry.is_hull) and isinstance(geometry.shape, Mesh | TriangleMesh)


def turns_on(link: str, above: Mapping[str, Joint]) -> str | None:
    """The link that the nearest moving joint above a link is on. `above` has each link's joint."""
    parent: str | None = link
    while parent and parent in above:
        joint = above[parent]
        parent = joint.parent
        if joint.nv:
            break
    return parent


def _bits(surface: Surface) -> tuple[int, int]:
    return surface.group, surface.mask


def _as_read(group: int, mask: int) -> tuple[int, int] | None:
    """The category and the mask of SDF that are read as these, if there are any."""
    candidates = (group & ALL_BITS, group & ALL_BITS), (group >> BITS & ALL_BITS, group >> 2 * BITS & ALL_BITS)
    return next((bitmasks for bitmasks in candidates if group_and_mask(*bitmasks) == (group, mask)), None)
