"""Writes shapes as MJCF's geoms and assets."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from torsor.arguments import Array
from torsor.errors import TorsorError
from torsor.files import opened
from torsor.findings import Finding
from torsor.formats.contact_bits import contact_bits
from torsor.formats.destination import Destination, is_missing
from torsor.formats.losses import Losses
from torsor.formats.mjcf.bounces import bounce_numbers, has_bounce
from torsor.formats.mjcf.compiler import rigid
from torsor.formats.mjcf.geoms import CONCAVE_CLASS, DEFAULT_FRICTION
from torsor.formats.xml.writer import Node, Value
from torsor.geometry import (
    Box,
    Capsule,
    Cone,
    Cylinder,
    Ellipsoid,
    HeightField,
    Mesh,
    Plane,
    PointCloud,
    Shape,
    Sphere,
    TriangleMesh,
)
from torsor.model import Geometry, Link, Model
from torsor.model.surfaces import Surface
from torsor.names import Names
from torsor.spatial import quaternions

Attributes = dict[str, Value | None]

_BITS = 31  # Of a contype.
_MOST_STL_FACES = 200_000  # That MuJoCo reads.


def placed(X: Array) -> Attributes:
    turn = None if np.array_equal(X[:3, :3], np.eye(3)) else quaternions.from_matrix(X[:3, :3])
    return {"pos": X[:3, 3] if X[:3, 3].any() else None, "quat": turn}


class GeomWriter:
    """Writes shapes as geoms.

    Visual shapes go in MuJoCo's group 2, and collision shapes in 3, which its viewer hides.
    """

    def __init__(self, model: Model, folder: Destination, losses: Losses) -> None:
        self._folder = folder
        self._losses = losses
        self._names = Names()
        self._bits = contact_bits((g.surface for link in model.links for g in link.collisions), _BITS)
        self._meshes: dict[Shape | PointCloud, str | None] = {}
        self._labelled: dict[str, list[tuple[str, Surface]]] = defaultdict(list)  # With the geoms' names.
        self._geom_names = Names()
        self.assets = Node("asset")
        self.numbers: list[Node] = []  # For the file's <custom>.
        self.has_concave = False  # Whether any geom has that class.
        self.findings: list[Finding] = []

    def add(self, body: Node, link: Link) -> None:
        both = set(link.visuals) & set(link.collisions)
        for geometry in link.visuals:
            if geometry not in both:
                self._add(body, link, geometry, {"contype": 0, "conaffinity": 0, "group": 2})
        for geometry in link.collisions:
            group: Attributes = {"group": None if geometry in both else 3}
            self._add(body, link, geometry, self._surface(geometry.surface, link.name) | group)

    def _add(self, body: Node, link: Link, geometry: Geometry, rest: Attributes) -> None:
        shape = geometry.shape
        X = geometry.pose
        own: Attributes
        match shape:
            case Box():
                own = {"type": "box", "size": np.divide(shape.size, 2)}
            case Sphere():
                own = {"type": "sphere", "size": shape.radius}
            case Ellipsoid():
                own = {"type": "ellipsoid", "size": shape.radii}
            case Cylinder() | Capsule():
                own = {"type": type(shape).__name__.lower(), "size": (shape.radius, shape.length / 2)}
            case Plane():
                own = {"type": "plane", "size": (0, 0, 1)}
            case HeightField():
                name, middle = self._height_field(shape, link.name)
                own = {"type": "hfield", "hfield": name}
                X = X @ middle
            case _:
                if shape not in self._meshes:
                    self._meshes[shape] = self._mesh(shape, link)
                if self._meshes[shape] is None:
                    return
                own = {"type": "sdf" if geometry.is_hull is False else "mesh", "mesh": self._meshes[shape]}
                is_exact = "friction" in rest and geometry.is_hull is None and isinstance(shape, Mesh | TriangleMesh)
                own["class"] = CONCAVE_CLASS if is_exact else None
                self.has_concave |= is_exact
                self._losses.note("concave mesh geom", [link.name] * is_exact, "in MuJoCo each collides as its hull")
                self._losses.note("cones", [link.name] * isinstance(shape, Cone), "written as a mesh")
                self._losses.warn("point clouds", [link.name] * isinstance(shape, PointCloud), "written as a mesh")
        surface = geometry.surface
        if surface.is_moving and "friction" in rest:
            velocity = surface.surface_velocity + np.cross(surface.surface_spin, X[:3, 3] - geometry.pose[:3, 3])
            own["surfacevel"] = np.array([velocity, surface.surface_spin]) @ X[:3, :3]
        if surface.label is not None and "friction" in rest:
            own["name"] = name = self._geom_names.new(surface.label.rpartition("#")[2])
            self._labelled[surface.label].append((name, surface))
        if has_bounce(surface) and "friction" in rest:
            own["name"] = name = str(own.get("name") or self._geom_names.new(f"{link.name}_geom"))
            self.numbers += bounce_numbers(name, surface)
            self._losses.note("restitution or stiffness", [link.name], "written as custom numbers, for Torsor alone")
        body.add("geom", **own, **placed(X), **rest, rgba=geometry.color)

    def pairs(self) -> Iterator[Node]:
        """The <pair>s of the geoms that have been written."""
        for first, surface in itertools.chain(*self._labelled.values()):
            for label, (slide, spin, roll, across) in surface.partners:
                condim = 6 if roll else 4 if spin else 3 if slide or across else 1
                for second in (name for name, _ in self._labelled.get(label, ()) if name > first):
                    yield Node(
                        "pair", geom1=first, geom2=second, condim=condim, friction=(slide, across, spin, roll, roll)
                    )

    def _surface(self, surface: Surface, link: str) -> Attributes:
        self._losses.warn(f"more than {_BITS} kinds of contact group", [link] * (not self._bits), "all may touch")
        contype, conaffinity = self._bits.get((surface.group, surface.mask), (1, 1))
        self._losses.warn(
            "geom whose friction has a direction", [link] * surface.is_directional, "it is the same in all"
        )
        condim = 6 if surface.rolling_friction else 4 if surface.torsional_friction else None
        condim = condim or (None if surface.condim == 3 else surface.condim)
        spin, roll = surface.latent_friction
        friction = (surface.friction, surface.torsional_friction or spin, surface.rolling_friction or roll)
        is_whole = condim in (4, 6) or (surface.mixing and friction[1:] != DEFAULT_FRICTION[1:])
        return {
            "contype": None if contype == 1 else contype,
            "conaffinity": None if conaffinity == 1 else conaffinity,
            "condim": condim,
            "priority": surface.priority or None,
            "friction": friction if is_whole else surface.friction,
        }

    def _mesh(self, shape: Shape | PointCloud, link: Link) -> str | None:
        """The asset's name. MuJoCo refuses a whole file for one mesh that it cannot read, so such a one is left out."""
        try:
            if isinstance(shape, Mesh) and is_missing(shape):
                raise TorsorError(f'"{shape.resource}" was not found.')
            path, scale = self._folder.mesh(shape, link.name, readable=_mujoco_reads)
        except TorsorError as error:
            self.findings.append(link.finding("warning", "not-written", f"a mesh is left out: {error}"))
            return None
        name = self._names.new(Path(shape.resource).stem if isinstance(shape, Mesh) else link.name)
        # Each body has its inertia already, and as a shell a mesh may be flat or open.
        self.assets.add("mesh", name=name, file=path, scale=None if scale == (1, 1, 1) else scale, inertia="shell")
        return name

    def _height_field(self, field: HeightField, link: str) -> tuple[str, Array]:
        """The asset's name, and its origin in the field's frame: under the middle, at the least height."""
        name = self._names.new(link)
        columns, rows = field.heights.shape
        x, y = (columns - 1) * field.spacing[0] / 2, (rows - 1) * field.spacing[1] / 2
        size = (x, y, float(np.ptp(field.heights)) or 1.0, 1.0)
        heights = field.heights - field.heights.min()
        self.assets.add("hfield", name=name, nrow=rows, ncol=columns, size=size, elevation=heights.T[::-1])
        return name, rigid((x, y, field.heights.min()))


def _mujoco_reads(path: Path) -> bool:
    """OBJ, and binary STL that is not too fine."""
    if path.suffix.lower() != ".stl":
        return path.suffix.lower() == ".obj"
    with opened(str(path)) as stream:
        faces = int.from_bytes(stream.read(84)[80:], "little")
    return 0 < faces <= _MOST_STL_FACES and path.stat().st_size == 84 + 50 * faces
