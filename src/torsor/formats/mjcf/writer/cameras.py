"""Writes cameras as MJCF."""

import math
from typing import Any

import numpy as np

from torsor.formats.losses import Losses
from torsor.formats.mjcf.cameras import MODE_WORDS, X_FLIP
from torsor.formats.mjcf.writer.bodies import Tree
from torsor.formats.mjcf.writer.geoms import placed
from torsor.model import Camera, Model
from torsor.model.cameras import NEAR, centered_intrinsics

_PIXEL = 1e-5  # In metres. MJCF needs a sensor's size, and only its ratios matter.


def add_cameras(model: Model, tree: Tree, losses: Losses) -> None:
    words = {mode: word for word, mode in MODE_WORDS.items() if mode != "fixed"}
    for camera in model.cameras:
        link, X_LF = model.link_and_pose(camera.on or "")
        target = camera.target and model.link_and_pose(camera.target)[0]
        aim: dict[str, Any] = placed(X_LF @ camera.pose @ X_FLIP) | {"mode": words.get(camera.mode), "target": target}
        tree.bodies[link].add("camera", name=camera.name, **aim, resolution=camera.size, **_lens(camera))
        is_plain = (camera.near, camera.far, camera.depth_range, camera.exclude) == (NEAR, math.inf, (0, math.inf), ())
        losses.note("range of depths or exclusions for one camera", [camera.name] * (not is_plain))


def _lens(camera: Camera) -> dict[str, Any]:
    if camera.is_orthographic:
        return {"projection": "orthographic", "fovy": camera.extent}
    if camera.is_centered:
        return {"fovy": math.degrees(camera.fov)}
    shift = (centered_intrinsics(camera.size, 0.0) - camera.intrinsics)[:2, 2]
    focal = np.diagonal(camera.intrinsics)[:2]
    return {"sensorsize": _PIXEL * np.array(camera.size), "focalpixel": focal, "principalpixel": shift}
