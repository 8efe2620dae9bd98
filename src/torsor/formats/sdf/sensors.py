"""SDF's <sensor>: inertial, force-torque, contact, and a lidar with one beam."""

import math

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.formats.sdf import cameras
from torsor.formats.sdf.values import find, number, text
from torsor.formats.xml.parser import Element
from torsor.model import Sensor
from torsor.spatial import transforms

HOSTS = {"imu": "link", "contact": "link", "force_torque": "joint", "range": "link"}
_LIDARS = ("ray", "gpu_ray", "lidar", "gpu_lidar")
X_BEAM = transforms.pose(
    (0, 0, 0), np.roll(np.eye(3), -1, axis=1)
)  # A range sensor's frame in a lidar's, whose beam is its x.
CHANNELS = {"imu": ("angular_velocity", "linear_acceleration"), "force_torque": ("torque", "force")}  # Angular first.
_OLD_CHANNELS = {"angular_velocity": "rate", "linear_acceleration": "accel"}  # Up to version 1.5.


def read_type(sensor: Element, host: Element, findings: list[Finding]) -> str | None:
    kind = sensor.get("type") or ""
    if kind in _LIDARS and host.tag == "link" and _has_one_beam(sensor):
        return "range"
    if HOSTS.get(kind) == host.tag and kind != "range":
        return kind
    if not (kind in cameras.TYPES and host.tag == "link"):
        findings.append(sensor.finding("info", "ignored", f'its sensor of the type "{kind}" is left out.'))
    return None


def _beams(sensor: Element) -> Element | None:
    """A lidar's settings. Gazebo takes either tag."""
    return sensor.find("lidar") or sensor.find("ray")


def _has_one_beam(sensor: Element) -> bool:
    """Whether a lidar has only the beam along its x axis. SDF's defaults are 640 across and 1 upward."""
    scans = ((find(_beams(sensor), f"scan/{way}"), usual) for way, usual in (("horizontal", 640), ("vertical", 1)))
    return all(number(scan, "samples", usual) == 1 and not number(scan, "min_angle", 0.0) for scan, usual in scans)


def read_sensor(element: Element, name: str, kind: str, on: str, pose: Array, findings: list[Finding]) -> Sensor:
    settings = _beams(element) if kind == "range" else element.find(kind)
    rate = number(element, "update_rate", 0.0)
    noises = [_noise(settings, channel, axis) for channel in CHANNELS.get(kind, ()) for axis in "xyz"]
    noises += [find(settings, "noise")] if kind == "range" else []
    reach = number(settings, "range/max", math.inf, infinite=True) if kind == "range" else math.inf

    def each(tag: str) -> Array:
        return np.array([number(noise, tag, 0.0) for noise in noises] or 0.0)

    if each("bias_stddev").any() or each("dynamic_bias_stddev").any():
        findings.append(element.finding("info", "ignored", f'the random part of the bias of "{name}" is left out.'))
    if kind == "force_torque" and text(settings, "measure_direction") != "parent_to_child":
        message = f'"{name}" reads the wrench on the child, which is the opposite of what Gazebo gives.'
        findings.append(element.finding("info", "ignored", message))
    if kind == "contact" and element.parent and len(element.parent.find_all("collision")) > 1:
        findings.append(element.finding("info", "ignored", f'"{name}" feels all the shapes of its link.'))
    return Sensor(
        name,
        kind,
        on,
        pose=pose @ X_BEAM if kind == "range" else pose,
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
