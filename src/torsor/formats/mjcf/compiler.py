"""MJCF's <compiler>, and the poses that its settings give a meaning to."""

import dataclasses
import math
import os
import re

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array
from torsor.formats.mjcf.values import is_true, keyword
from torsor.formats.xml.parser import Element
from torsor.spatial import euler, quaternions

ORIENTATIONS = ("quat", "axisangle", "euler", "xyaxes", "zaxis")
_ZEROS = (0.0, 0.0, 0.0)


@dataclasses.dataclass
class Compiler:
    folder: str  # That of the model's main file.
    angle: float = math.pi / 180  # Its unit, in radians.
    eulerseq: str = "xyz"
    meshdir: str = ""
    strippath: bool = False
    fitaabb: bool = False
    inertiafromgeom: str = "auto"
    inertiagrouprange: tuple[float, ...] = (0, 5)
    balanceinertia: bool = False
    boundmass: float = 0.0
    boundinertia: float = 0.0
    settotalmass: float = -1.0

    def update(self, element: Element) -> None:
        """Takes the settings that a <compiler> gives. A file may have several."""
        if element.get("coordinate") == "global":
            raise element.error("global coordinates are no longer MJCF. Open and save the file with MuJoCo 2.3.3.")
        if element.get("angle"):
            self.angle = 1.0 if keyword(element, "angle", ("degree", "radian")) == "radian" else math.pi / 180
        self.eulerseq = element.get("eulerseq") or self.eulerseq
        if not re.fullmatch("[xyzXYZ]{3}", self.eulerseq):
            raise element.error('<compiler> needs three of x, y, z, X, Y and Z as its "eulerseq".')
        self.meshdir = element.get("meshdir") or element.get("assetdir") or self.meshdir
        if element.get("inertiafromgeom"):
            self.inertiafromgeom = keyword(element, "inertiafromgeom", ("auto", "true", "false"))
        self.inertiagrouprange = element.vector("inertiagrouprange", self.inertiagrouprange)
        for name in filter(element.get, ("strippath", "fitaabb", "balanceinertia")):
            setattr(self, name, is_true(element, name))
        for name in ("boundmass", "boundinertia", "settotalmass"):
            setattr(self, name, element.number(name, getattr(self, name)))

    def path(self, element: Element, *, asset: bool) -> str:
        """The path of an element's `file`: from the main file's folder, or else from that of the file that names it."""
        file = element.require("file").replace("\\", "/")
        file = file.rpartition("/")[2] if asset and self.strippath else file
        here, inner = os.path.dirname(element.file), self.meshdir.replace("\\", "/") if asset else ""  # noqa: PTH120
        places = [os.path.join(*parts, file) for parts in ((self.folder, inner), (here, inner), (here,))]  # noqa: PTH118
        return next(filter(os.path.isfile, places), places[0])

    def pose(self, element: Element) -> Array:
        return rigid(element.vector("pos", _ZEROS), self.rotation(element))

    def rotation(self, element: Element) -> Array:
        given = [name for name in ORIENTATIONS if element.get(name)]
        if len(given) > 1:
            raise element.error(f"<{element.tag}> has both {given[0]} and {given[1]}. Keep one.")
        match given:
            case ["quat"]:
                return quaternions.to_matrix(unit(element, "quat", element.numbers("quat", 4)))
            case ["axisangle"]:
                *axis, angle = element.numbers("axisangle", 4)
                return euler.about_axis(unit(element, "axisangle", axis), np.array(angle * self.angle))
            case ["euler"]:
                return self.from_euler(element.numbers("euler", 3))
            case ["xyaxes"]:
                x, y = np.reshape(element.numbers("xyaxes", 6), (2, 3))
                x = unit(element, "xyaxes", x)
                y = unit(element, "xyaxes", y - x * (x @ y))
                return np.column_stack([x, y, np.cross(x, y)])
            case ["zaxis"]:
                return towards(unit(element, "zaxis", element.numbers("zaxis", 3)))
        return np.eye(3)

    def from_euler(self, angles: ArrayLike) -> Array:
        """The rotations of Euler angles, which may have leading axes.

        Lower case is about the moving axes, and upper case about the fixed ones: the reverse of SciPy's rule.
        """
        R = np.eye(3)
        for letter, angle in zip(self.eulerseq, np.moveaxis(np.asarray(angles), -1, 0), strict=True):
            step = euler.about_axis(np.eye(3)["xyz".index(letter.lower())], np.array(angle * self.angle))
            R = R @ step if letter.islower() else step @ R
        return R


def rigid(position: Array | tuple[float, ...], R: Array | None = None) -> Array:
    """A pose, with none of the checks or the broadcasting of `torsor.pose`."""
    X = np.eye(4)
    X[:3, 3] = position
    if R is not None:
        X[:3, :3] = R
    return X


def unit(element: Element, attribute: str, vector: Array | list[float] | tuple[float, ...]) -> Array:
    length = math.hypot(*vector)
    if not 1e-14 < length < math.inf:
        raise element.error(f'<{element.tag}> has no direction in its "{attribute}", whose length is {length:g}.')
    return np.array([entry / length for entry in vector])


def towards(z: Array) -> Array:
    """The least turn that takes the z axis to this unit vector. To point straight down, it is about x."""
    sine = math.hypot(z[0], z[1])
    axis = np.array([-z[1], z[0], 0.0]) / sine if sine > 1e-10 else np.array([1.0, 0.0, 0.0])
    return euler.about_axis(axis, np.array(math.atan2(sine, z[2])))
