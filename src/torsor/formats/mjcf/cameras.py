"""MJCF's cameras. Each looks along its −z with y up, so Torsor's is turned half way about x."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from torsor.arguments import Array, positive
from torsor.findings import Finding
from torsor.formats.mjcf.bodies import Body
from torsor.formats.mjcf.compiler import Compiler
from torsor.formats.mjcf.values import blamed, is_true, keyword, named
from torsor.formats.xml.parser import Element, forgiving
from torsor.model import Camera
from torsor.model.cameras import MODES, centered_intrinsics, checked_size, focal_length
from torsor.names import Names

X_FLIP = np.diag([1.0, -1.0, -1.0, 1.0])
MODE_WORDS = dict(zip(("fixed", "track", "trackcom", "targetbody", "targetbodycom"), MODES, strict=True))
_SIZE = 640, 480  # For one with no resolution.


def read_cameras(
    bodies: Mapping[str, Body], compilers: Mapping[str, Compiler], findings: list[Finding]
) -> Iterator[Camera]:
    cameras = [(body, *part) for body in bodies.values() for part in body.parts["camera"]]
    given, names = Names(element.get("name") or "" for _, element, _ in cameras), Names()
    for body, element, X_BF in cameras:
        with forgiving(findings, "The camera is left out."), blamed(element):
            mode = MODE_WORDS[keyword(element, "mode", MODE_WORDS)]
            is_aimed = mode.startswith("target") and element.get("target")
            target = named(element, "target", "body", bodies).name if is_aimed else None
            is_still = body.parent is None if mode.startswith("track") else not is_aimed
            yield Camera(
                names.new(element.get("name") or given.new(f"{body.name}_camera")),
                body.name,
                **_lens(element),
                pose=X_BF @ compilers[element.file].pose(element) @ X_FLIP,
                mode="fixed" if is_still else mode,
                target=target,
                file=element.file,
                line=element.line,
            )


def _lens(element: Element) -> dict[str, Any]:
    """A camera has a field of view in degrees, or a sensor with focal lengths and a principal point.

    An orthographic one's field of view is a length.
    """

    def pair(attribute: str) -> Array:
        return np.array(element.vector(attribute, (0.0, 0.0)))

    sensor, resolution = pair("sensorsize"), pair("resolution")
    size = checked_size([int(side) for side in resolution]) if resolution.max() > 1 else _SIZE
    if is_true(element, "orthographic") or element.get("projection") == "orthographic":
        scale = size[1] / positive(element.number("fovy", 45.0), "fovy")
        return {"size": size, "intrinsics": centered_intrinsics(size, scale), "is_orthographic": True}
    if not sensor.all():
        fov = math.radians(element.number("fovy", 45.0))
        return {"size": size, "intrinsics": centered_intrinsics(size, focal_length(size[1], fov))}
    with np.errstate(all="ignore"):  # The camera refuses what is not finite.
        focal, shift = (
            np.where(pair(f"{name}pixel") != 0, pair(f"{name}pixel"), pair(name) / sensor * size)
            for name in ("focal", "principal")
        )
    intrinsics = centered_intrinsics(size, 0.0)
    intrinsics[[0, 1], [0, 1]] = focal
    intrinsics[:2, 2] -= shift
    return {"size": size, "intrinsics": intrinsics}
