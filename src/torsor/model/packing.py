"""What it takes to draw a scene, as JSON and arrays: its shapes, masses and joints, and none of its other physics."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from torsor import geometry
from torsor.findings import Finding
from torsor.geometry import HeightField, TriangleMesh
from torsor.inertia import MassProperties
from torsor.model.description import Model
from torsor.model.joints import Joint
from torsor.model.parts import Geometry, Link
from torsor.model.scene import Body, PlacedRobot, Scene, Thing
from torsor.tracing import Array

_PLAIN_SHAPES = ("Box", "Capsule", "Cone", "Cylinder", "Ellipsoid", "Plane", "Sphere")
_LINK = ("name", "mass", "center_of_mass", "inertia", "gravity_scale")
_JOINT = ("name", "type", "parent", "child", "pose", "axis", "second_axis", "pitch", "mimic", "neutral")
_ENERGY = ("armature", "stiffness", "spring_reference")  # A joint's, for plots.
_LIMITS = {"lower": -np.inf, "upper": np.inf, "velocity": np.inf, "effort": np.inf}  # JSON has null for these.


def packed(scene: Scene) -> tuple[dict[str, Any], dict[str, Array]]:
    """Of a scene that is `baked`. Each distinct shape is stored once, and known by its number."""
    numbers: dict[Any, int] = {}
    things, shapes, arrays = [_thing(thing, numbers) for thing in scene.things], [], dict[str, Array]()
    for shape, k in numbers.items():
        if isinstance(shape, TriangleMesh):
            arrays |= {f"vertices{k}": shape.vertices.astype(np.float32), f"triangles{k}": shape.triangles}
        elif isinstance(shape, HeightField):
            arrays[f"heights{k}"] = shape.heights
        sizes = [name for name in ("size", "radius", "radii", "length", "spacing") if hasattr(shape, name)]
        shapes.append({"type": type(shape).__name__, **_fields(shape, sizes)})
    findings = list(map(dataclasses.asdict, scene.findings))
    return {"things": things, "shapes": shapes, "gravity": scene.gravity.tolist(), "findings": findings}, arrays


def unpacked(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Scene:
    """Raises a `LookupError`, `TypeError` or `ValueError` for what `packed` would not give."""
    shapes = [_shape_from(arrays, k, **entry) for k, entry in enumerate(header["shapes"])]
    things = tuple(_thing_from(entry, shapes, header["gravity"]) for entry in header["things"])
    return Scene(things, gravity=header["gravity"], findings=tuple(Finding(**each) for each in header["findings"]))


def _fields(record: Any, names: Iterable[str]) -> dict[str, Any]:
    values = {name: getattr(record, name) for name in names}
    return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in values.items()}


def _thing(thing: Thing, numbers: dict[Any, int]) -> dict[str, Any]:
    def listed(shapes: Iterable[Geometry]) -> list[dict[str, Any]]:
        return [{"shape": numbers.setdefault(g.shape, len(numbers)), **_fields(g, ("pose", "color"))} for g in shapes]

    if isinstance(thing, Body):
        mass = thing.mass_properties and _fields(thing.mass_properties, ("mass", "center_of_mass", "covariance"))
        return _fields(thing, ("name", "kind", "pose", "velocity")) | {"shapes": listed(thing.shapes), "mass": mass}
    model = thing.model
    links = [
        _fields(k, _LINK) | {"visuals": listed(k.visuals), "collisions": listed(k.collisions)} for k in model.links
    ]
    joints = [
        _fields(joint, (*_JOINT, *_ENERGY))
        | {name: [None if np.isinf(x) else x for x in getattr(joint, name)] for name in _LIMITS}
        for joint in model.joints
    ]
    tree = {"links": links, "joints": joints, "placement": model.placement.tolist(), "actuated": model.actuated_joints}
    return _fields(thing, ("name", "q", "v")) | {"kind": "robot"} | tree


def _shape_from(arrays: Mapping[str, Array], k: int, type: str, **sizes: Any) -> Any:
    if type == "TriangleMesh":
        return TriangleMesh(arrays[f"vertices{k}"], arrays[f"triangles{k}"])
    if type == "HeightField":
        return HeightField(arrays[f"heights{k}"], **sizes)
    return {name: getattr(geometry, name) for name in _PLAIN_SHAPES}[type](**sizes)


def _thing_from(entry: Mapping[str, Any], shapes: list[Any], gravity: Any) -> Thing:
    def listed(rows: Iterable[Mapping[str, Any]]) -> tuple[Geometry, ...]:
        colors = (row["color"] and tuple(np.array(row["color"], float).reshape(4).tolist()) for row in rows)
        return tuple(Geometry(shapes[row["shape"]], row["pose"], c) for row, c in zip(rows, colors, strict=True))

    name = str(entry["name"])
    if entry["kind"] != "robot":
        X_WB, V = np.array(entry["pose"], float).reshape(4, 4), np.array(entry["velocity"], float).reshape(6)
        mass = entry["mass"] and MassProperties(**entry["mass"])
        return Body(name, entry["kind"], listed(entry["shapes"]), X_WB, V, mass)
    links = tuple(Link(**link | {k: listed(link[k]) for k in ("visuals", "collisions")}) for link in entry["links"])
    joints = tuple(
        Joint(**joint | {k: [none if x is None else x for x in joint[k]] for k, none in _LIMITS.items()})
        for joint in entry["joints"]
    )
    actuated = frozenset(entry["actuated"])
    model = Model(name, links, joints, placement=entry["placement"], gravity=gravity, actuated=actuated)
    q, v = np.array(entry["q"], float), np.array(entry["v"], float)
    return PlacedRobot(name, model, q.reshape(model.coordinates.nq), v.reshape(model.coordinates.nv))
