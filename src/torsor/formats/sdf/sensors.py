"""SDF's <sensor>: inertial, force-torque, contact, and lidars."""

import math

import numpy as np

from torsor.arguments import Array
from torsor.errors import quoted
from torsor.findings import Finding
from torsor.formats.sdf import cameras
from torsor.formats.sdf.values import find, number, text
from torsor.formats.xml.parser import Element
from torsor.limits import MAX_SENSOR_RAYS
from torsor.model import Sensor
from torsor.model.sensors import Touched
from torsor.spatial import transforms

HOSTS = {"imu": "link", "contact": "link", "force_torque": "joint", "range": "link", "lidar": "link"}
_LIDARS = ("ray", "gpu_ray", "lidar", "gpu_lidar")
X_BEAM = transforms.pose(
    (0, 0, 0), np.roll(np.eye(3), -1, axis=1)
)  # A range sensor's frame in a lidar's, whose beam is its x.
CHANNELS = {"imu": ("angular_velocity", "linear_acceleration"), "force_torque": ("torque", "force")}  # Angular first.
_OLD_CHANNELS = {"angular_velocity": "rate", "linear_acceleration": "accel"}  # Up to version 1.5.


def read_type(sensor: Element, host: Element, findings: list[Finding]) -> str | None:
    kind = sensor.get("type") or ""
    if kind in _LIDARS and host.tag == "link":
        return "lidar"
    if HOSTS.get(kind) == host.tag and kind != "range":
        return kind
    if not (kind in cameras.TYPES and host.tag == "link"):
        findings.append(sensor.finding("info", "ignored", f'its sensor of the type "{kind}" is left out.'))
    return None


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


def _felt(sensor: Element, on: str, collisions: list[str], findings: list[Finding]) -> tuple[Touched, ...] | None:
    """The shapes that a contact sensor names, unless those are all of its link's."""
    settings = sensor.find("contact")
    named = {each.text for each in settings.find_all("collision") if each.text} if settings else set()
    if not named <= set(collisions) and len(collisions) > 1:
        message = f"its link has no collision {quoted(sorted(named - set(collisions)))}, so it feels all the shapes."
        findings.append(sensor.finding("warning", "bad-value", message))
    is_choice = set() < named < set(collisions)
    return tuple(Touched(on, k) for k, name in enumerate(collisions) if name in named) if is_choice else None


def read_sensor(
    element: Element, name: str, kind: str, on: str, pose: Array, collisions: list[str], findings: list[Finding]
) -> Sensor:
    """`collisions` are the names of those of its link. A lidar with only the beam along its x is a range sensor."""
    casts = kind == "lidar"
    directions = _read_scan(element) if casts else None
    if directions is not None and directions.tolist() == [[1, 0, 0]]:
        kind, directions = "range", None
    settings = _beams(element) if casts else element.find(kind)
    rate = number(element, "update_rate", 0.0)
    noises = [_noise(settings, channel, axis) for channel in CHANNELS.get(kind, ()) for axis in "xyz"]
    noises += [noise] if casts and (noise := find(settings, "noise")) and noise.get("type") != "none" else []
    reach = number(settings, "range/max", math.inf, infinite=True) if casts else math.inf

    def each(tag: str) -> Array:
        return np.array([number(noise, tag, 0.0) for noise in noises] or 0.0)

    if each("bias_stddev").any() or each("dynamic_bias_stddev").any():
        findings.append(element.finding("info", "ignored", f'the random part of the bias of "{name}" is left out.'))
    return Sensor(
        name,
        kind,
        on,
        pose=pose @ X_BEAM if kind == "range" else pose,
        directions=directions,
        is_reaction=kind == "force_torque" and text(settings, "measure_direction") != "parent_to_child",
        own=_felt(element, on, collisions, findings) if kind == "contact" else None,
        max_distance=reach if reach > 0 else math.inf,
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
