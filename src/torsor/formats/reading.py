"""Opens a robot's file, whose format is told by its content and not by its name."""

import os

from torsor.files import file_name
from torsor.formats import urdf, xacro
from torsor.formats.resources import Packages, Resources
from torsor.formats.xml import read_xml
from torsor.limits import MAX_LINKS
from torsor.model import Model

_OTHER_FORMATS = {"sdf": "SDF", "gazebo": "SDF", "mujoco": "MJCF", "COLLADA": "a COLLADA mesh", "html": "a web page"}


def read_model(path: str | os.PathLike[str], *, mimic: bool, packages: Packages) -> Model:
    file = file_name(path)
    root, findings = read_xml(file, most={"link": MAX_LINKS})
    if root.tag != "robot":
        what = f"is {_OTHER_FORMATS[root.tag]}" if root.tag in _OTHER_FORMATS else f"starts with <{root.tag}>"
        raise root.error(f"the file {what}. Torsor reads URDF, which starts with <robot>.")
    if (sign := xacro.first_sign(root)) is not None:
        raise sign.error(f'the file is xacro, as <{sign.tag}> shows. Expand it first: xacro "{file}" > expanded.urdf')
    return urdf.read(root, findings, Resources(file, packages), mimic=mimic)
