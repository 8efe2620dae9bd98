"""URDF's <origin>."""

import functools

import numpy as np

from torsor.formats.xml import Element
from torsor.records import read_only
from torsor.spatial import euler, quaternions
from torsor.tracing import Array

_ZEROS = (0.0, 0.0, 0.0)


def read_origin(parent: Element) -> Array:
    """The pose that an element's <origin> gives: the identity if it has none."""
    X, origin = np.eye(4), parent.find("origin")
    if origin is None:
        return X
    X[:3, 3] = origin.vector("xyz", _ZEROS)
    if not origin.get("quat_xyzw"):
        X[:3, :3] = from_rpy(origin.vector("rpy", _ZEROS))
    elif origin.get("rpy"):
        raise origin.error("<origin> has both rpy and quat_xyzw. Keep one.")
    else:
        *xyz, w = quaternion = origin.numbers("quat_xyzw", 4)
        if not 1e-9 < max(map(abs, quaternion)) < 1e9:
            raise origin.error("quat_xyzw is no rotation. Give a quaternion of length 1.")
        X[:3, :3] = quaternions.to_matrix(np.array([w, *xyz]))
    return X


@functools.lru_cache(maxsize=256)  # A file uses the same few turns over and over.
def from_rpy(angles: tuple[float, ...]) -> Array:
    return read_only(euler.from_euler("xyz", np.array(angles)))
