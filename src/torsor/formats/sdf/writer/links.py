"""Writes what is inside an SDF <link>: its inertia, its shapes and its sensors."""

import numpy as np

from torsor.arguments import Array
from torsor.formats.destination import Destination
from torsor.formats.inertials import ENTRIES
from torsor.formats.losses import Losses
from torsor.formats.rotations import to_rpy
from torsor.formats.sdf.cameras import X_OPTICAL
from torsor.formats.sdf.sensors import CHANNELS, X_BEAM, scan_directions
from torsor.formats.sdf.surfaces import ALL_BITS
from torsor.formats.xml.writer import Node
from torsor.geometry import Box, Capsule, Cone, Cylinder, Ellipsoid, HeightField, Mesh, Plane, PointCloud, Sphere
from torsor.geometry.shapes import Submesh
from torsor.model import Camera, Geometry, Link, Sensor
from torsor.model.description import WORLD
from torsor.model.sensors import OF_RAYS
from torsor.model.surfaces import PLAIN, Surface

_EVEN = 1e-9  # In radians: how far a lidar's beams may be from evenly spaced.
_FARTHEST = 1e4  # In metres, for a camera that has no limit. Gazebo's depth buffer needs one.


def add_pose(parent: Node, X: Array) -> None:
    if not np.array_equal(X, np.eye(4)):
        parent.add("pose", np.concatenate([X[:3, 3], to_rpy(X[:3, :3])]))


def fill_link(node: Node, link: Link, parent: tuple[str, Array], folder: Destination, losses: Losses) -> None:
    """`parent` is the link that this one's joint is on, and this one's axes in it."""
    inertial = node.add("inertial")
    if link.center_of_mass.any():
        inertial.add("pose", [*link.center_of_mass, 0, 0, 0])
    inertial.add("mass", link.mass)
    inertia = inertial.add("inertia")
    for name, place in ENTRIES.items():
        inertia.add(name, link.inertia[place])
    if link.gravity_scale == 0:
        node.add("gravity", False)
    elif link.gravity_scale != 1:
        losses.warn("links with a share of their weight", [link.name], "it has its whole weight")
    for tag, geometries in (("visual", link.visuals), ("collision", link.collisions)):
        for k, geometry in enumerate(geometries):
            element = node.add(tag, name=_shape_name(tag, k))
            add_pose(element, geometry.pose)
            _add_shape(element.add("geometry"), geometry, link.name, folder)
            if tag == "collision":
                _fill_surface(element.add("surface"), geometry, parent)
                _report_unsayable(geometry, [link.name], losses)
            elif geometry.color is not None:
                material = element.add("material")
                material.add("ambient", geometry.color)
                material.add("diffuse", geometry.color)


def _shape_name(tag: str, k: int) -> str:
    return f"{tag}_{k}" if k else tag


def _add_shape(parent: Node, geometry: Geometry, name: str, folder: Destination) -> None:
    match shape := geometry.shape:
        case Box():
            parent.add("box").add("size", shape.size)
        case Sphere():
            parent.add("sphere").add("radius", shape.radius)
        case Ellipsoid():
            parent.add("ellipsoid").add("radii", shape.radii)
        case Cylinder() | Capsule() | Cone():
            node = parent.add(type(shape).__name__.lower())
            node.add("radius", shape.radius)
            node.add("length", shape.length)
        case Plane():
            parent.add("plane").add("size", (100, 100))  # Only as it is drawn.
        case _:
            whole = Mesh(shape.resource, shape.scale, tried=shape.tried) if isinstance(shape, Submesh) else shape
            uri, scale = folder.mesh(whole, name)
            node = parent.add("mesh")
            node.add("uri", uri)
            if scale != (1, 1, 1):
                node.add("scale", scale)
            if isinstance(shape, Submesh):
                submesh = node.add("submesh")
                submesh.add("name", shape.name)
                submesh.add("center", shape.centered)


def _fill_surface(node: Node, geometry: Geometry, parent: tuple[str, Array]) -> None:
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
        friction.add("torsional").add("patch_radius", surface.torsional_friction)
    if surface.restitution:
        bounce = node.add("bounce")
        bounce.add("restitution_coefficient", surface.restitution)
        bounce.add("threshold", 0)
    if _bits(surface) not in (None, ALL_BITS):
        node.add("contact").add("collide_bitmask", _bits(surface))


def _bits(surface: Surface) -> int | None:
    """The one mask that does the work of its group and its mask, if there is one."""
    if not (surface.group and surface.mask):
        return 0
    if surface.group == surface.mask & ALL_BITS:
        return surface.group
    is_ordinary = surface.group == PLAIN.group and surface.mask & PLAIN.group
    return ALL_BITS if is_ordinary else None


def _report_unsayable(geometry: Geometry, name: list[str], losses: Losses) -> None:
    surface = geometry.surface
    is_field = isinstance(geometry.shape, HeightField)
    losses.warn("rolling friction", name * (surface.rolling_friction > 0))
    losses.warn("moving surfaces", name * surface.is_moving)
    losses.warn("friction by priority, condim or pair", name * surface.has_rules)
    losses.warn("soft surfaces", name * (surface.stiffness != PLAIN.stiffness))
    losses.warn("collision group that differs from its mask", name * (_bits(surface) is None), "it touches all")
    losses.warn("point clouds", name * isinstance(geometry.shape, PointCloud), "written as a mesh")
    losses.warn("height field but from an image", name * is_field, "written as a mesh, with no solid ground below")


def scan_of(sensor: Sensor) -> tuple[Array, Array] | None:
    """The angles around and up of a lidar or a range sensor, if they are even and each ring has the same."""
    if sensor.directions is None:
        return np.zeros(1), np.zeros(1)
    x, y, z = sensor.directions.T
    ups = np.arctan2(z, np.hypot(x, y))
    beams = int(np.argmax(np.abs(ups - ups[0]) > _EVEN)) or len(ups)
    angles = np.unwrap(np.arctan2(y, x)[:beams]), ups[::beams]
    around, up = (np.linspace(each[0], each[-1], len(each)) for each in angles)
    even = scan_directions(around, up)
    return (around, up) if len(even) == len(ups) and np.abs(even - sensor.directions).max() < _EVEN else None


def fill_sensor(node: Node, sensor: Sensor, pose: Array, losses: Losses, shapes: int = 0) -> None:
    """`shapes` counts the collisions of its link."""
    add_pose(node, pose @ X_BEAM.T if sensor.type == "range" else pose)
    node.add("always_on", True)
    if sensor.period:
        node.add("update_rate", 1 / sensor.period)
    settings = node.add("lidar" if sensor.type == "range" else sensor.type)
    if sensor.type == "force_torque":
        settings.add("frame", "sensor")
        settings.add("measure_direction", "child_to_parent" if sensor.is_reaction else "parent_to_child")
    elif sensor.type == "contact":
        for k in [side.shape or 0 for side in sensor.own] if sensor.own else range(shapes):
            settings.add("collision", _shape_name("collision", k))
    elif sensor.type in OF_RAYS:
        node.attributes["type"] = "lidar"
        scan = settings.add("scan")
        for way, angles in zip(("horizontal", "vertical"), scan_of(sensor) or (), strict=True):
            part = scan.add(way)
            for tag, number in {"samples": len(angles), "min_angle": angles[0], "max_angle": angles[-1]}.items():
                part.add(tag, number)
        settings.add("range").add("max", sensor.max_distance)
        losses.note("exclusions for a sensor", [sensor.name] * bool(sensor.exclude))
    errors = {"stddev": sensor.noise, "mean": sensor.bias, "precision": sensor.resolution}
    is_exact = not any(numbers.any() for numbers in errors.values())
    sizes = (1, 6) if sensor.type in CHANNELS else (1,) * (sensor.type in OF_RAYS)
    fits = all(numbers.size in sizes for numbers in errors.values())
    if sensor.latency or sensor.cutoff < np.inf or not (is_exact or fits):
        losses.note("such latency or noise of a sensor", [sensor.name])
    if fits and not is_exact:
        channels = (settings.add(channel) for channel in CHANNELS.get(sensor.type, ()))
        for i, holder in enumerate([axes.add(axis) for axes in channels for axis in "xyz"] or [settings]):
            noise = holder.add("noise", type="gaussian_quantized" if sensor.resolution.any() else "gaussian")
            for tag, numbers in errors.items():
                noise.add(tag, np.broadcast_to(numbers, 6)[i])


def fill_camera(node: Node, camera: Camera, pose: Array, losses: Losses) -> None:
    add_pose(node, pose @ X_OPTICAL.T)
    settings = node.add("camera")
    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
    settings.add("horizontal_fov", 2 * np.arctan(camera.size[0] / 2 / fx))
    image, clip = settings.add("image"), settings.add("clip")
    image.add("width", camera.size[0])
    image.add("height", camera.size[1])
    clip.add("near", camera.near)
    clip.add("far", min(camera.far, max(_FARTHEST, 2 * camera.near)))
    if camera.depth_range != Camera.depth_range:
        clip = settings.add("depth_camera").add("clip")
        clip.add("near", camera.depth_range[0])
        clip.add("far", camera.depth_range[1])
    if not camera.is_centered:
        intrinsics = settings.add("lens").add("intrinsics")
        for tag, number in {"fx": fx, "fy": fy, "cx": cx + 0.5, "cy": cy + 0.5, "s": 0}.items():
            intrinsics.add(tag, number)
    losses.note("camera that tracks or has a target", [camera.name] * (camera.mode != "fixed"), "it is fixed")
    losses.note("exclusions for a camera", [camera.name] * bool(camera.exclude))
