"""Opens a robot's or a world's file, whose format is told by its content and not by its name.

A format's reader is imported when a file needs it, so that a URDF loads without the others.
"""

import dataclasses
import os

from torsor.errors import ArgumentError
from torsor.files import file_name
from torsor.findings import Finding
from torsor.formats import urdf, xacro
from torsor.formats.resources import Packages, Resources
from torsor.formats.xacro import Args as Args
from torsor.formats.xml.parser import Element, parse_xml, read_xml
from torsor.limits import MAX_LINKS
from torsor.model import Model
from torsor.model.description import WORLD
from torsor.model.edits import with_base
from torsor.model.scene import Scene, at_rest, scene_of, with_exclusions

_FORMATS = {"robot": "URDF", "sdf": "SDF", "gazebo": "SDF", "mujoco": "MJCF"}
_OTHER_FILES = {
    "COLLADA": "is a COLLADA mesh",
    "html": "is a web page",
    "mujocoinclude": "is a piece of MJCF for another file to include",
    "model": "starts with <model>, as a model.config does",
}


def read_model(
    path: str | os.PathLike[str], *, mimic: bool, packages: Packages, args: Args = None, model: str | None = None
) -> Model:
    root, findings, resources = _opened(path, packages, args)
    if _FORMATS[root.tag] == "SDF":
        from torsor.formats import sdf

        return sdf.read_model(root, findings, resources, _urdf_as_sdf, mimic=mimic, name=model)
    if model is not None:
        raise ArgumentError(f"model picks one of the models in an SDF file, but {root.file} is {_FORMATS[root.tag]}.")
    if root.tag == "mujoco":
        from torsor.formats import mjcf

        return mjcf.read_model(root, findings, resources, mimic=mimic)
    return urdf.read(root, findings, resources, mimic=mimic)


def read_scene(path: str | os.PathLike[str], *, packages: Packages, args: Args = None) -> Scene:
    root, findings, resources = _opened(path, packages, args)
    if _FORMATS[root.tag] == "SDF":
        from torsor.formats import sdf

        return sdf.read_scene(root, findings, resources, _urdf_as_sdf)
    if root.tag == "mujoco":
        from torsor.formats import mjcf

        return mjcf.read_scene(root, findings, resources)
    model = urdf.read(root, findings, resources, mimic=True)
    robot, rules = with_exclusions(at_rest(model.name, model), model.excluded, and_overlaps=model.exclude_overlaps)
    return dataclasses.replace(scene_of(model), things=(robot,), rules=tuple(rules))


def _opened(path: str | os.PathLike[str], packages: Packages, args: Args) -> tuple[Element, list[Finding], Resources]:
    file = file_name(path)
    root, findings = read_xml(file, most={"link": MAX_LINKS})
    if root.tag not in _FORMATS:
        what = _OTHER_FILES.get(root.tag, f"starts with <{root.tag}>")
        raise root.error(f"the file {what}. Torsor reads URDF and xacro (<robot>), SDF (<sdf>) and MJCF (<mujoco>).")
    resources = Resources(file, packages)
    return xacro.expanded(root, findings, resources, args), findings, resources


def _urdf_as_sdf(
    robot: Element, findings: list[Finding], resources: Resources, is_for_drake: bool
) -> tuple[Element, list[Finding]]:
    """Converts a URDF that an SDF file includes. As in Gazebo, it floats unless its root is the world."""
    from torsor.formats.destination import Destination
    from torsor.formats.sdf.writer.document import text_of

    model = urdf.read(robot, findings, resources, mimic=True, upright=is_for_drake)
    free = with_base(model, None if model.links[0].name == WORLD else True)
    converted, lost = text_of(free, Destination(robot.file), self_collision=False)
    return parse_xml(converted, robot.file, line=robot.line), [*model.findings, *lost]
