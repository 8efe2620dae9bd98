"""Writes sensors and cameras as SDF's <sensor>, which URDF's <gazebo> takes too."""

from collections.abc import Sequence

import numpy as np

from torsor.arguments import Array
from torsor.formats.losses import Losses
from torsor.formats.sdf.cameras import X_OPTICAL
from torsor.formats.sdf.sensors import CHANNELS, HOSTS, X_BEAM, scan_directions
from torsor.formats.sdf.writer.links import add_pose
from torsor.formats.xml.writer import Node
from torsor.model import Camera, Model, Sensor
from torsor.model.sensors import OF_RAYS

_EVEN = 1e-9  # In radians: how far a lidar's beams may be from evenly spaced.
_FARTHEST = 1e4  # In metres, for a camera that has no limit. Gazebo's depth buffer needs one.
NO_SUCH_SENSOR = "sensors of this type, or in this place"


def sayable(model: Model, losses: Losses) -> tuple[list[Sensor], list[Camera]]:
    """The model's sensors and cameras of the kinds that SDF has. The others are reported."""
    sensors = [sensor for sensor in model.sensors if sensor.type in HOSTS and _scan_of(sensor) is not None]
    losses.note(NO_SUCH_SENSOR, (sensor.name for sensor in model.sensors if sensor not in sensors))
    losses.note("orthographic cameras", (camera.name for camera in model.cameras if camera.is_orthographic))
    return sensors, [camera for camera in model.cameras if not camera.is_orthographic]


def fill_force_torque(node: Node, sensor: Sensor, X_JS: Array, parent: str | None, losses: Losses) -> None:
    """`X_JS` is its pose in its joint, and `parent` the link that the joint is on."""
    name = [sensor.name]
    is_away = np.abs(X_JS[:3, 3]).max() > 1e-12
    losses.note("force-torque sensor away from its joint", name * bool(is_away), "it is at the joint's origin")
    is_parents = parent is not None and sensor.reference == parent and np.allclose(sensor.reference_pose, np.eye(4))
    losses.note("wrench in such axes", name * bool(sensor.reference and not is_parents), "it is in the sensor's")
    settings = fill_sensor(node, sensor, X_JS, losses)
    settings.add("frame", "parent" if is_parents else "sensor")
    settings.add("measure_direction", "child_to_parent" if sensor.is_reaction else "parent_to_child")


def _scan_of(sensor: Sensor) -> tuple[Array, Array] | None:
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


def fill_sensor(node: Node, sensor: Sensor, pose: Array, losses: Losses, collisions: Sequence[str] = ()) -> Node:
    """Returns the element of its type's own settings. `collisions` are the names of those that it feels."""
    node.attributes["type"] = sensor.type
    add_pose(node, pose @ X_BEAM.T if sensor.type == "range" else pose)
    node.add("always_on", True)
    if sensor.period:
        node.add("update_rate", 1 / sensor.period)
    settings = node.add("lidar" if sensor.type == "range" else sensor.type)
    for name in collisions if sensor.type == "contact" else ():
        settings.add("collision", name)
    if sensor.type in OF_RAYS:
        node.attributes["type"] = "lidar"
        scan = settings.add("scan")
        for way, angles in zip(("horizontal", "vertical"), _scan_of(sensor) or (), strict=True):
            part = scan.add(way)
            for tag, number in {"samples": len(angles), "min_angle": angles[0], "max_angle": angles[-1]}.items():
                part.add(tag, number)
        reach = settings.add("range")
        reach.add("min", sensor.min_distance)
        reach.add("max", sensor.max_distance)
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
    return settings


def fill_camera(node: Node, camera: Camera, pose: Array, losses: Losses) -> None:
    node.attributes["type"] = "rgbd_camera"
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
