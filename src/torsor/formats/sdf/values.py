"""SDF's values, which are the text of elements. Each is found by a path such as "limit/lower", and may be missing."""

import math

import numpy as np

from torsor.arguments import Array
from torsor.formats.rotations import from_rpy, from_xyzw
from torsor.formats.xml.parser import Element

_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def find(element: Element | None, path: str) -> Element | None:
    for tag in path.split("/"):
        element = element and element.find(tag)
    return element


def given(element: Element | None, path: str) -> Element | None:
    """The element, if it has a value. An empty one stands for the default."""
    found = find(element, path)
    return found if found and found.text else None


def text(element: Element | None, path: str) -> str:
    return found.text if (found := find(element, path)) else ""


def number(element: Element | None, path: str, default: float, *, infinite: bool = False) -> float:
    return found.values(1, infinite=infinite)[0] if (found := given(element, path)) else default


def vector(element: Element | None, path: str, default: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(found.values(len(default))) if (found := given(element, path)) else default


def flag(element: Element | None, path: str, default: bool = False) -> bool:
    return _truth(found, found.text, f"<{found.tag}>") if (found := given(element, path)) else default


def switch(element: Element, attribute: str) -> bool:
    """An attribute that is false unless it is given."""
    return _truth(element, element.get(attribute) or "false", f'"{attribute}" of <{element.tag}>')


def _truth(element: Element, word: str, what: str) -> bool:
    if word.lower() not in _TRUTHS:
        raise element.error(f'{what} must be true or false, not "{word[:80]}".')
    return _TRUTHS[word.lower()]


def read_pose(parent: Element | None) -> Array:
    """An element's <pose>, in whichever frame that is relative to."""
    X = np.eye(4)
    pose = given(parent, "pose")
    if pose is None:
        return X
    form = pose.get("rotation_format") or "euler_rpy"
    in_degrees = switch(pose, "degrees")
    if form == "euler_rpy":
        X[0, 3], X[1, 3], X[2, 3], *angles = pose.values(6)
        X[:3, :3] = from_rpy(tuple(map(math.radians, angles) if in_degrees else angles))
    elif form == "quat_xyzw" and not in_degrees:
        X[0, 3], X[1, 3], X[2, 3], *quaternion = pose.values(7)
        X[:3, :3] = from_xyzw(quaternion, pose)
    else:
        raise pose.error('a <pose> has the rotation_format "euler_rpy", which may be in degrees, or "quat_xyzw".')
    return X


def physics_of(world: Element) -> Element | None:
    """The <physics> that is in force, of a world that may have several."""
    profiles = world.find_all("physics")
    return next((profile for profile in profiles if switch(profile, "default")), world.find("physics"))


def read_step(world: Element) -> float | None:
    if (step := given(physics_of(world), "max_step_size")) is None:
        return None
    if (seconds := step.values(1)[0]) <= 0:
        raise step.error("<max_step_size> must be above zero.")
    return seconds
