"""SDF's cameras. Each looks along its x with z up, and counts its principal point from the corner of the image."""

from collections.abc import Iterator

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError
from torsor.findings import Finding
from torsor.formats.sdf.values import find, number, read_pose
from torsor.formats.xml.parser import Element
from torsor.model import Camera
from torsor.model.cameras import centered_intrinsics, checked_size, focal_length
from torsor.spatial import transforms

_KINDS = ("depth", "rgbd", "segmentation")
TYPES = ("camera", "multicamera", *_KINDS, *(f"{kind}_camera" for kind in _KINDS))
X_OPTICAL = transforms.pose((0, 0, 0), [[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # Torsor's frame, in SDF's.


def read_cameras(sensor: Element, name: str, on: str, X_LS: Array, findings: list[Finding]) -> Iterator[Camera]:
    """A sensor's camera. Those of one that has several have their own names after its."""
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
        yield Camera(
            own,
            on,
            size=size,
            intrinsics=intrinsics,
            pose=X_LS @ read_pose(element) @ X_OPTICAL,
            near=number(element, "clip/near", 0.1),
            far=number(element, "clip/far", 100.0, infinite=True),
            file=sensor.file,
            line=sensor.line,
        )


def _lens(camera: Element | None) -> tuple[tuple[int, int], Array]:
    size = checked_size([int(number(camera, "image/width", 320)), int(number(camera, "image/height", 240))])
    K = centered_intrinsics(size, focal_length(size[0], number(camera, "horizontal_fov", 1.047)))
    given = find(camera, "lens/intrinsics")
    fx, fy = number(given, "fx", K[0, 0]), number(given, "fy", K[1, 1])
    cx, cy = number(given, "cx", size[0] / 2), number(given, "cy", size[1] / 2)
    return size, np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])
