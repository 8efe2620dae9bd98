"""What it takes to draw a scene, as JSON and arrays: its shapes, masses, joints, tendons and cameras, and no more."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, get_args

import numpy as np

from torsor import geometry
from torsor.arguments import Array, fixed
from torsor.findings import Finding, Severity
from torsor.geometry import HeightField, PointCloud, TriangleMesh
from torsor.geometry.triangles import check_numbers
from torsor.inertia import MassProperties
from torsor.model.cameras import Camera
from torsor.model.description import Model
from torsor.model.joints import Joint
from torsor.model.parts import Frame, Geometry, Link, check_magnitude
from torsor.model.scene import Body, PlacedRobot, Scene, Thing, cameras_in, frame_of
from torsor.model.tendons import Tendon
from torsor.spatial.transforms import checked_pose

_PLAIN_SHAPES = ("Box", "Capsule", "Cone", "Cylinder", "Ellipsoid", "Plane", "Sphere")
_LINK = ("name", "mass", "center_of_mass", "inertia", "gravity_scale")
_JOINT = ("name", "type", "parent", "child", "pose", "axis", "second_axis", "pitch", "mimic", "neutral")
_ENERGY = ("stiffness", "spring_reference")  # A joint's, for plots.
_TENDON = ("name", "branches", "offset", "stiffness", "rest_length", "armature")  # For those, and to draw it.
_CAMERA = ("name", "on", "size", "intrinsics", "is_orthographic", "pose", "mode", "target")
_LIMITS = {"lower": -np.inf, "upper": np.inf, "velocity": np.inf, "effort": np.inf}  # JSON has null for these.


def packed(scene: Scene) -> tuple[dict[str, Any], dict[str, Array]]:
    """The JSON and the arrays of a scene that is `baked`.

    Each distinct shape is stored once, and known by its number.
    """
    numbers: dict[Any, int] = {}
    things = [_thing(thing, numbers) for thing in scene.things]
    shapes = []
    arrays = dict[str, Array]()
    for shape, k in numbers.items():
        if isinstance(shape, TriangleMesh):
            arrays |= {f"vertices{k}": shape.vertices.astype(np.float32), f"triangles{k}": shape.triangles}
        elif isinstance(shape, HeightField):
            arrays[f"heights{k}"] = shape.heights
        elif isinstance(shape, PointCloud):
            arrays[f"points{k}"] = shape.points.astype(np.float32)
        sizes = [name for name in ("size", "radius", "radii", "length", "spacing") if hasattr(shape, name)]
        shapes.append({"type": type(shape).__name__, **_fields(shape, sizes)})
    findings = list(map(dataclasses.asdict, scene.findings))
    header = {"things": things, "shapes": shapes, "gravity": scene.gravity.tolist(), "findings": findings}
    if cameras := cameras_in(scene):
        header["cameras"] = [_fields(camera, _CAMERA) for camera in cameras]
    return header, arrays


def unpacked(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Scene:
    """Raises a `LookupError`, `TypeError` or `ValueError` for what `packed` would not give."""
    shapes = [_shape_from(arrays, k, **entry) for k, entry in enumerate(header["shapes"])]
    things = tuple(_thing_from(entry, shapes, header["gravity"]) for entry in header["things"])
    cameras = tuple(Camera(**entry) for entry in header.get("cameras", ()))
    for frame in (frame for camera in cameras for frame in camera.frames):
        frame_of({thing.name: thing for thing in things}, frame)
    findings = tuple(map(_finding_from, header["findings"]))
    return Scene(things, gravity=header["gravity"], findings=findings, cameras=cameras)


def _finding_from(entry: Mapping[str, Any]) -> Finding:
    finding = Finding(**entry)
    texts = (finding.code, finding.message, finding.name or "", finding.file or "")
    if finding.severity not in get_args(Severity) or not all(isinstance(text, str) for text in texts):
        raise ValueError("a finding is not in its form")
    return finding


def _fields(record: Any, names: Iterable[str]) -> dict[str, Any]:
    values = {name: getattr(record, name) for name in names}
    return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in values.items()}


def _thing(thing: Thing, numbers: dict[Any, int]) -> dict[str, Any]:
    def listed(shapes: Iterable[Geometry]) -> list[dict[str, Any]]:
        return [{"shape": numbers.setdefault(g.shape, len(numbers)), **_fields(g, ("pose", "color"))} for g in shapes]

    if isinstance(thing, Body):
        mass = thing.mass_properties and _fields(thing.mass_properties, ("mass", "center_of_mass", "covariance"))
        looks = {
            "collisions": listed(thing.shapes),
            "visuals": None if thing.visuals is None else listed(thing.visuals),
        }
        return _fields(thing, ("name", "kind", "pose", "velocity")) | looks | {"mass": mass}
    model = thing.model
    links = [
        _fields(k, _LINK) | {"visuals": listed(k.visuals), "collisions": listed(k.collisions)} for k in model.links
    ]
    joints = [
        _fields(joint, (*_JOINT, *_ENERGY))
        | {name: [None if np.isinf(x) else x for x in getattr(joint, name)] for name in _LIMITS}
        for joint in model.joints
    ]
    frames = [_fields(frame, ("name", "link", "pose")) for frame in model.frames]
    tree = {"links": links, "joints": joints, "frames": frames, "placement": model.placement.tolist()}
    if kept := [tendon for tendon in model.tendons if tendon.stiffness or tendon.branches or tendon.armature]:
        tree["tendons"] = [_fields(tendon, _TENDON) | {"gears": dict(tendon.gears)} for tendon in kept]
    return _fields(thing, ("name", "q", "v")) | {"kind": "robot", "actuated": model.actuated_joints} | tree


def _shape_from(arrays: Mapping[str, Array], k: int, type: str, **sizes: Any) -> Any:
    if type == "TriangleMesh":
        check_numbers(mesh := TriangleMesh(arrays[f"vertices{k}"], arrays[f"triangles{k}"]))
        return mesh
    if type == "PointCloud":
        return PointCloud(arrays[f"points{k}"], **sizes)
    if type == "HeightField":
        return HeightField(arrays[f"heights{k}"], **sizes)
    return {name: getattr(geometry, name) for name in _PLAIN_SHAPES}[type](**sizes)


def _thing_from(entry: Mapping[str, Any], shapes: list[Any], gravity: Any) -> Thing:
    def listed(rows: Iterable[Mapping[str, Any]]) -> tuple[Geometry, ...]:
        colors = (None if row["color"] is None else tuple(fixed(row["color"], "color", (4,)).tolist()) for row in rows)
        return tuple(Geometry(shapes[row["shape"]], row["pose"], c) for row, c in zip(rows, colors, strict=True))

    name = str(entry["name"])
    if entry["kind"] != "robot":
        if entry["kind"] not in ("free", "static", "scripted"):
            raise ValueError(f"no thing is of the kind {entry['kind']!r}")
        X_WB = checked_pose(entry["pose"], "pose")
        V = fixed(entry["velocity"], "velocity", (6,))
        check_magnitude(X_WB, "a pose")
        mass = None if entry["mass"] is None else MassProperties(**entry["mass"])
        visuals = None if entry["visuals"] is None else listed(entry["visuals"])
        return Body(name, entry["kind"], listed(entry["collisions"]), X_WB, V, mass, visuals=visuals)
    links = tuple(Link(**link | {k: listed(link[k]) for k in ("visuals", "collisions")}) for link in entry["links"])
    joints = tuple(
        Joint(**joint | {k: [none if x is None else x for x in joint[k]] for k, none in _LIMITS.items()})
        for joint in entry["joints"]
    )
    actuated = frozenset(entry["actuated"])
    frames = tuple(Frame(**frame) for frame in entry["frames"])
    tendons = tuple(Tendon(**tendon) for tendon in entry.get("tendons", ()))
    model = Model(
        name,
        links,
        joints,
        frames=frames,
        tendons=tendons,
        placement=entry["placement"],
        gravity=gravity,
        actuated=actuated,
    )
    q, v = fixed(entry["q"], "q", (model.coordinates.nq,)), fixed(entry["v"], "v", (model.coordinates.nv,))
    check_magnitude(np.append(q, model.placement), "a position")
    return PlacedRobot(name, model, q, v)
