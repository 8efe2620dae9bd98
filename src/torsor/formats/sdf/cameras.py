"""SDF's cameras. Each looks along its x with z up, and counts its principal point from the corner of the image."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError
from torsor.findings import Finding
from torsor.formats.sdf.values import find, number, read_pose
from torsor.formats.xml.parser import Element
from torsor.model import Camera
from torsor.model.cameras import centered_intrinsics, checked_size, focal_length
from torsor.spatial import transforms

_OF_DEPTH = ("depth", "depth_camera", "rgbd", "rgbd_camera")
TYPES = ("camera", "multicamera", "segmentation", "segmentation_camera", *_OF_DEPTH)
X_OPTICAL = transforms.pose((0, 0, 0), [[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # Torsor's frame, in SDF's.


def read_cameras(
    sensor: Element, name: str, on: str, placed: Callable[[Element], Array], findings: list[Finding]
) -> Iterator[Camera]:
    """A sensor's camera. Those of one that has several have their own names after its.

    `placed` gives an element's pose in the link. A camera's is in its sensor, unless it is `relative_to` a frame.
    """
    several = sensor.find_all("camera")
    for k, element in enumerate(several or [None]):
        own = f"{name}_{element.get('name') or k}" if element and several[1:] else name
        try:
            size, intrinsics = _lens(element)
        except ArgumentError as error:
            raise sensor.error(f'the camera "{own}" cannot be used: {error}') from None
        flaws = (
            "noise/stddev",
            *(f"distortion/{term}" for term in ("k1", "k2", "k3", "p1", "p2")),
            "lens/intrinsics/s",
        )
        if any(number(element, flaw, 0.0) for flaw in flaws):
            findings.append(
                sensor.finding("info", "ignored", f'the noise, skew and distortion of "{own}" are left out.')
            )
        written = find(element, "pose")
        frame = written and (written.get("relative_to") or written.get("frame"))
        X_LC = (
            placed(element)
            if element and frame and frame != sensor.get("name")
            else placed(sensor) @ read_pose(element)
        )
        clip = find(element, "depth_camera/clip") if sensor.get("type") in _OF_DEPTH else None
        yield Camera(
            own,
            on,
            size=size,
            intrinsics=intrinsics,
            pose=X_LC @ X_OPTICAL,
            near=number(element, "clip/near", 0.1),
            far=number(element, "clip/far", 100.0, infinite=True),
            depth_range=(number(clip, "near", 0.0), number(clip, "far", math.inf, infinite=True)),
            file=sensor.file,
            line=sensor.line,
        )


def _lens(camera: Element | None) -> tuple[tuple[int, int], Array]:
    size = checked_size([int(number(camera, "image/width", 320)), int(number(camera, "image/height", 240))])
    K = centered_intrinsics(size, focal_length(size[0], number(camera, "horizontal_fov", 1.047)))
    given = find(camera, "lens/intrinsics")
    usual = {"fx": K[0, 0], "fy": K[1, 1], "cx": size[0] / 2, "cy": size[1] / 2}
    fx, fy, cx, cy = (number(camera, f"lens/projection/p_{key}", number(given, key, usual[key])) for key in usual)
    return size, np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])
