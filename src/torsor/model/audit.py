"""Holds each link's inertia against its shapes, and works out a better one where it is at fault.

It reads the meshes, so unlike `checks` it is done only on request.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from torsor.errors import TorsorError
from torsor.findings import Finding
from torsor.geometry.hulls import hull_of, surface_points
from torsor.geometry.reading import read_parts
from torsor.geometry.shapes import Mesh, Shape
from torsor.geometry.triangles import TriangleMesh, check_numbers, joined, point_text
from torsor.inertia import MassProperties, mass_properties
from torsor.inertia.bodies import GREATEST_DENSITY
from torsor.inertia.tensor import inertia_of, with_least_spread
from torsor.model.description import WORLD, Model
from torsor.model.parts import Geometry, Link
from torsor.spatial import inverse, transform_point
from torsor.tracing import Array

# The findings that a new inertia answers.
FAULTS = ("impossible-inertia", "placeholder-inertia", "missing-inertia", "oversized-inertia", "outlying-center")

_LEAST_DENSITY = 10.0  # kg/m³ of a link's hull. A drone's frame has about 50.
_SLACK = 0.1  # Of a link's size: shapes leave out cables, covers and screws.
_MARGIN = 1.001e-6  # Other engines refuse an inertia on the boundary. This stays above 1e-6 after rounding.
_LEAST_SPREAD = 1e-14  # kg·m². MuJoCo takes a smaller moment for zero, and files have tensors that are all rounding.
_LARGEST_LINK = 2.0  # m. A mesh that is larger, and far too light, is in millimetres.


class Repair(NamedTuple):
    mass: float
    center_of_mass: Array
    inertia: Array
    how: str


class Audit:
    """`findings` are those beyond the model's own report."""

    def __init__(self, model: Model) -> None:
        self._model, self.findings = model, list[Finding]()
        self._points: dict[Shape, Array | None] = {}
        self._welds: dict[str, list[tuple[str, Array]]] = defaultdict(list)  # Each neighbour, and its pose here.
        for joint in model.joints:
            if joint.type == "fixed" and joint.parent is not None:
                self._welds[joint.parent].append((joint.child, joint.pose))
                self._welds[joint.child].append((joint.parent, inverse(joint.pose)))
        self._links = {link.name: link for link in model.links}
        self._hulls: dict[str, TriangleMesh | None] = {}
        for link in model.links:
            self.findings += self._link_findings(link)
        self.findings += _limit_findings(model)

    def repair(self, link: Link, density: float | None) -> Repair | None:
        """The inertia of a uniform solid in the link's shapes, or else the nearest possible one. Its mass stays.

        Its centre stays too, if it was given and fits. A link with no mass gets one only from a `density`.
        """
        solid = self._solid(link, density) if link.mass or density else None
        if solid is not None:
            body, source = solid
            hull = self._hull(link)
            keep = link.mass and link.center_of_mass.any() and not (hull and _misfit(hull, link.center_of_mass, body))
            center = link.center_of_mass if keep else body.center_of_mass
            return Repair(body.mass, center, body.inertia.matrix, f"recomputed from its {source} shapes")
        if not link.mass:
            return Repair(0.0, link.center_of_mass, np.zeros((3, 3)), "set to zero") if link.inertia.any() else None
        body = MassProperties(link.mass, link.center_of_mass, link.inertia)
        if body.is_possible() and not _is_rod(link):
            return None
        largest = np.linalg.eigvalsh(body.covariance)[-1]
        nearest = inertia_of(with_least_spread(body.covariance, max(_MARGIN * largest, _LEAST_SPREAD)))
        return Repair(link.mass, link.center_of_mass, nearest, "moved to the nearest possible")

    def _solid(self, link: Link, density: float | None) -> tuple[MassProperties, str] | None:
        """Collision shapes are likelier to be closed, unless they are a mere token of the link, as a foot's ball is."""
        sources = {"collision": link.collisions, "visual": link.visuals}
        sizes = {name: self._size(link, shapes) for name, shapes in sources.items()}
        for name, shapes in sources.items():
            if sizes[name] > max(sizes.values()) / 2:
                try:
                    amount = (link.mass, None) if link.mass else (None, density)
                    body = mass_properties([(geometry.shape, geometry.pose) for geometry in shapes], *amount)
                except TorsorError:
                    continue  # It is open, say. A hull is taken only on request.
                if not _in_millimetres(shapes, sizes[name], body.mass / body.volume):
                    return body, name
        return None

    def _link_findings(self, link: Link) -> Iterator[Finding]:
        has_shapes = bool(link.visuals or link.collisions)
        self._cloud(link, link.visuals + link.collisions)  # Every mesh is read, so that a damaged one is reported.
        if has_shapes and link.name != WORLD and not link.mass and not link.inertia.any():
            lumped = any(self._links[name].mass for name, _ in self._welds[link.name])
            remark = " A link that it is welded to may hold its mass." if lumped else ""
            yield link.finding(
                "info" if lumped else "warning", "missing-inertia", f"it has shapes but no mass.{remark}"
            )
        if not (has_shapes and link.mass):
            return
        if not link.inertia.any():
            yield link.finding("warning", "missing-inertia", "it has shapes and a mass, but its inertia is zero.")
        elif _is_rod(link):
            yield link.finding("warning", "missing-inertia", "it has shapes, but no inertia about one of its axes.")
        if (hull := self._hull(link)) is None:
            return
        body = MassProperties(link.mass, link.center_of_mass, link.inertia)
        if (misfit := _misfit(hull, link.center_of_mass, body)) is not None:
            yield link.finding("warning", *misfit)
        a, b, c = (hull.vertices - hull.vertices.mean(axis=0))[hull.triangles].swapaxes(0, 1)
        density = 6 * link.mass / np.sum(a * np.cross(b, c))
        if not _LEAST_DENSITY <= density <= GREATEST_DENSITY:
            too_large = _in_millimetres(link.visuals + link.collisions, np.ptp(hull.vertices, axis=0).max(), density)
            advice = " Is a mesh in millimetres?" if too_large else ""
            message = f"{link.mass:g} kg in the hull of its shapes is a density of {density:.3g} kg/m^3.{advice}"
            yield link.finding("warning", "implausible-density", message)

    def _hull(self, link: Link) -> TriangleMesh | None:
        """Around its shapes and those of the massless links welded to it, whose mass it may hold. `None` if unknown."""
        if link.name not in self._hulls:
            clouds, seen, waiting = [], {link.name}, [(link, np.eye(4))]
            while waiting:
                member, X_LM = waiting.pop()
                cloud = self._cloud(member, member.visuals + member.collisions)
                clouds.append(None if cloud is None else transform_point(X_LM, cloud))
                for name, X_MN in self._welds[member.name]:
                    if name not in seen and name != WORLD and not self._links[name].mass:
                        seen.add(name)
                        waiting.append((self._links[name], X_LM @ X_MN))
            known = [cloud for cloud in clouds if cloud is not None]
            whole = len(known) == len(clouds) and any(map(len, known))
            self._hulls[link.name] = hull_of(np.concatenate(known)) if whole else None
        return self._hulls[link.name]

    def _size(self, link: Link, shapes: tuple[Geometry, ...]) -> float:
        cloud = self._cloud(link, shapes)
        return 0.0 if cloud is None or not len(cloud) else float(np.ptp(cloud, axis=0).max())

    def _cloud(self, link: Link, shapes: tuple[Geometry, ...]) -> Array | None:
        """Points in the link whose hull is that of the shapes, or `None` if a mesh cannot be had."""
        clouds = [np.zeros((0, 3))]
        for geometry in shapes:
            if geometry.shape not in self._points:
                self._points[geometry.shape] = self._read(link, geometry.shape)
            if (points := self._points[geometry.shape]) is not None:
                clouds.append(transform_point(geometry.pose, points))
        return np.concatenate(clouds) if len(clouds) > len(shapes) else None

    def _read(self, link: Link, shape: Shape) -> Array | None:
        if not isinstance(shape, Mesh | TriangleMesh):
            return surface_points(shape)
        if isinstance(shape, Mesh) and shape.tried:
            return None  # The loader has said that it is missing.
        try:
            mesh = joined(read_parts(shape)[0], shape.resource) if isinstance(shape, Mesh) else shape
            check_numbers(mesh)
        except TorsorError as error:
            self.findings.append(link.finding("warning", "bad-mesh", str(error)))
            return None
        return (hull_of(mesh.vertices) or mesh).vertices


def _is_rod(link: Link) -> bool:
    least, _, largest = np.linalg.eigvalsh(link.inertia)
    return bool(abs(least) < 1e-12 * largest)


def _in_millimetres(shapes: tuple[Geometry, ...], size: float, density: float) -> bool:
    return size > _LARGEST_LINK and density < _LEAST_DENSITY and any(isinstance(g.shape, Mesh) for g in shapes)


def _misfit(hull: TriangleMesh, center: Array, body: MassProperties) -> tuple[str, str] | None:
    """Why no mass within the hull could have this centre and this body's spread, if none could.

    Between two planes at a and b, with its mean at c, a mass has a variance of at most (b − c)·(c − a).
    """
    corners = hull.vertices[hull.triangles[:: len(hull.triangles) // 500 + 1]]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    directions = np.vstack([np.eye(3), np.linalg.eigh(body.covariance)[1].T, normals[normals.any(axis=1)]])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    reach, slack = (hull.vertices - center) @ directions.T, _SLACK * np.ptp(hull.vertices, axis=0).max()
    ahead, behind = reach.max(axis=0) + slack, slack - reach.min(axis=0)
    if (beyond := -min(ahead.min(), behind.min())) > 0:
        return (
            "outlying-center",
            f"its centre of mass, {point_text(center)}, is {beyond + slack:.3g} m outside its shapes.",
        )
    excess = np.max(np.sum(directions @ body.covariance * directions, axis=1) / (body.mass * ahead * behind))
    if excess > 1:
        return (
            "oversized-inertia",
            f"its inertia needs its mass spread {math.sqrt(excess):.3g} times as wide as its shapes allow.",
        )
    return None


def _limit_findings(model: Model) -> Iterator[Finding]:
    for joint in model.joints:
        reach = float(np.abs(np.concatenate([joint.lower, joint.upper])).max(initial=0))
        if joint.type == "revolute" and 15 <= reach <= 720 and reach % 5 == 0:
            yield joint.finding(
                "warning", "limit-units", f"a limit of {reach:g} looks like degrees, and is in radians."
            )
