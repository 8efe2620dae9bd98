"""SDF's <sensor>, which URDF's <gazebo> has too: inertial, force-torque, contact, lidars, and the way to cameras."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.errors import quoted
from torsor.findings import Finding
from torsor.formats.extensions import ACTIVE, TRUE_NAME
from torsor.formats.sdf import cameras
from torsor.formats.sdf.values import find, number, switch, text
from torsor.formats.xml.parser import Element, forgiving
from torsor.limits import MAX_SENSOR_RAYS
from torsor.model import Camera, Sensor
from torsor.model.scene import SEPARATOR
from torsor.model.sensors import Touched
from torsor.names import Names
from torsor.spatial import transforms

HOSTS = {"imu": "link", "contact": "link", "force_torque": "joint", "range": "link", "lidar": "link"}
_LIDARS = ("ray", "gpu_ray", "lidar", "gpu_lidar")
X_BEAM = transforms.pose(
    (0, 0, 0), np.roll(np.eye(3), -1, axis=1)
)  # A range sensor's frame in a lidar's, whose beam is its x.
CHANNELS = {"imu": ("angular_velocity", "linear_acceleration"), "force_torque": ("torque", "force")}  # Angular first.
_OLD_CHANNELS = {"angular_velocity": "rate", "linear_acceleration": "accel"}  # Up to version 1.5.


class InLink(NamedTuple):
    """The link that has a <sensor>. `placed` gives an element's pose in it, and `shapes` counts its collisions."""

    on: str
    placed: Callable[[Element], Array]
    shapes: int
    shapes_called: Callable[[str], Sequence[Touched]]


class End(NamedTuple):
    """A joint's parent or child: the model's link L, and the frame E that the file means. Only the world's differ."""

    link: str
    X_ML: Array
    X_ME: Array


class InJoint(NamedTuple):
    """The joint J that has a <sensor>. `placed` gives an element's pose in it, and M is the link that it moves."""

    on: str
    placed: Callable[[Element], Array]
    X_MJ: Array
    parent: End
    child: End
    is_fixed: bool
    is_reversed: bool = False  # Whether M is on the side of the file's parent.


class SensorReader:
    """Reads the <sensor>s of one model, from SDF or from URDF's <gazebo>, into `sensors` and `cameras`.

    Its sensors are `active` or not, unless one says otherwise.
    """

    def __init__(self, findings: list[Finding], *, active: bool) -> None:
        self.sensors: list[Sensor] = []
        self.cameras: list[Camera] = []
        self._findings = findings
        self._active = active
        self._sensor_names, self._imager_names, self._camera_names = Names(), Names(), Names()

    def read(self, element: Element, mount: InLink | InJoint, prefix: str = "") -> None:
        """`prefix` is that of its own model, if that is inside another."""
        host = "link" if isinstance(mount, InLink) else "joint"
        written = element.get("type") or ""
        kind = "lidar" if written in _LIDARS else written
        if written in cameras.TYPES and host == "link":
            with forgiving(self._findings, "The camera is left out."):
                name = _name(element, prefix, mount.on, self._imager_names)
                for camera in cameras.read_cameras(element, name, mount.on, mount.placed, self._findings):
                    self.cameras.append(dataclasses.replace(camera, name=self._camera_names.new(camera.name)))
        elif HOSTS.get(kind) == host and kind != "range":
            with forgiving(self._findings, "The sensor is left out."):
                name = _name(element, prefix, mount.on, self._sensor_names)
                active = switch(element, ACTIVE) if element.get(ACTIVE) else self._active
                self.sensors.append(_read_sensor(element, name, kind, mount, self._findings, active))
        else:
            message = f'its sensor of the type "{written}" is left out.'
            self._findings.append(element.finding("info", "ignored", message))


def _name(element: Element, prefix: str, on: str, names: Names) -> str:
    """A sensor's own name, with its link's or joint's in front only where an earlier one has taken that."""
    own = element.get(TRUE_NAME) or element.require("name")
    return names.new(on + SEPARATOR + own if prefix + own in names else prefix + own)


def _beams(sensor: Element) -> Element | None:
    """A lidar's settings. Gazebo takes either tag."""
    return sensor.find("lidar") or sensor.find("ray")


def scan_directions(around: Array, up: Array) -> Array:
    """(rings · beams, 3): ring after ring, at these angles about z from x, and above the xy plane."""
    up, around = np.meshgrid(up, around, indexing="ij")
    return np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], axis=-1).reshape(-1, 3)


def _read_scan(sensor: Element) -> Array:
    """A scan has `samples` times `resolution` angles, from the least to the most. The defaults are 640 by 1."""
    scans = {usual: find(_beams(sensor), f"scan/{way}") for way, usual in (("horizontal", 640), ("vertical", 1))}
    counts = [max(number(scan, "samples", usual) * number(scan, "resolution", 1), 1) for usual, scan in scans.items()]
    if math.prod(counts) > MAX_SENSOR_RAYS:
        raise sensor.error(f"the lidar has {math.prod(counts):.3g} beams, and the limit is {MAX_SENSOR_RAYS:,}.")
    ends = ([number(scan, f"{end}_angle", 0.0) for end in ("min", "max")] for scan in scans.values())
    return scan_directions(*(np.linspace(low, high, int(n)) for (low, high), n in zip(ends, counts, strict=True)))


def _felt(sensor: Element, mount: InLink, findings: list[Finding]) -> tuple[Touched, ...] | None:
    """The shapes that a contact sensor names, unless those are all of its link's."""
    settings = sensor.find("contact")
    names = {each.text for each in settings.find_all("collision") if each.text} if settings else set()
    if unknown := sorted(name for name in names if not mount.shapes_called(name)):
        if mount.shapes > 1:
            message = f"its link has no collision {quoted(unknown)}, so it feels all the shapes."
            findings.append(sensor.finding("warning", "bad-value", message))
        return None
    felt = sorted({shape for name in names for shape in mount.shapes_called(name)})
    return tuple(felt) if felt and felt != [Touched(mount.on, k) for k in range(mount.shapes)] else None


def _at_joint(sensor: Element, mount: InJoint) -> dict[str, Any]:
    """The place of a force-torque sensor. It reads about its joint's origin, in its own axes or in either link's."""
    axes = text(sensor, "force_torque/frame") or "child"
    end = mount.parent if axes == "parent" else mount.child
    X_MA = mount.X_MJ @ mount.placed(sensor) if axes == "sensor" else end.X_ME
    is_reaction = text(sensor, "force_torque/measure_direction") != "parent_to_child"
    place = {"pose": transforms.pose(mount.X_MJ[:3, 3], X_MA[:3, :3]), "is_reaction": is_reaction != mount.is_reversed}
    if mount.is_fixed or (axes == "parent") == mount.is_reversed:
        return place
    R_LA = end.X_ML[:3, :3].T @ X_MA[:3, :3]
    return place | {"reference": end.link, "reference_pose": transforms.pose((0, 0, 0), R_LA)}


def _read_sensor(
    element: Element, name: str, kind: str, mount: InLink | InJoint, findings: list[Finding], active: bool
) -> Sensor:
    """A lidar with only the beam along its x is a range sensor."""
    casts = kind == "lidar"
    directions = _read_scan(element) if casts else None
    if directions is not None and directions.tolist() == [[1, 0, 0]]:
        kind, directions = "range", None
    settings = _beams(element) if casts else element.find(kind)
    rate = number(element, "update_rate", 0.0)
    noises = [_noise(settings, channel, axis) for channel in CHANNELS.get(kind, ()) for axis in "xyz"]
    noises += [noise] if casts and (noise := find(settings, "noise")) and noise.get("type") != "none" else []
    reach = number(settings, "range/max", math.inf, infinite=True) if casts else math.inf
    reach = reach if reach > 0 else math.inf
    blind = number(settings, "range/min", 0.0) if casts else 0.0
    if not 0 <= blind < reach:
        findings.append(element.finding("warning", "bad-value", f'the least range of "{name}", {blind:g}, is ignored.'))
    if isinstance(mount, InJoint):
        place = _at_joint(element, mount)
    else:
        place = {"pose": mount.placed(element) @ X_BEAM if kind == "range" else mount.placed(element)}
        place["own"] = _felt(element, mount, findings) if kind == "contact" else None

    def each(tag: str) -> Array:
        return np.array([number(noise, tag, 0.0) for noise in noises] or 0.0)

    if each("bias_stddev").any() or each("dynamic_bias_stddev").any():
        findings.append(element.finding("info", "ignored", f'the random part of the bias of "{name}" is left out.'))
    return Sensor(
        name,
        kind,
        mount.on,
        **place,
        directions=directions,
        min_distance=blind if 0 <= blind < reach else 0.0,
        max_distance=reach,
        active=active,
        noise=_one_if_same(np.abs(each("stddev"))),
        bias=_one_if_same(each("mean") + each("bias_mean")),
        resolution=_one_if_same(np.abs(each("precision"))),
        period=1 / rate if rate > 0 else 0.0,
        file=element.file,
        line=element.line,
    )


def _noise(settings: Element | None, channel: str, axis: str) -> Element | None:
    noise = find(settings, f"{channel}/{axis}/noise") or find(settings, f"noise/{_OLD_CHANNELS.get(channel)}")
    return None if noise is None or noise.get("type") == "none" else noise


def _one_if_same(numbers: Array) -> Array:
    return numbers if np.ptp(numbers) else np.array(numbers.flat[0])
