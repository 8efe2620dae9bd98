"""The URDF reader."""

from torsor.findings import Finding
from torsor.formats.resources import Resources
from torsor.formats.urdf.gazebo import with_extensions
from torsor.formats.urdf.joints import read_actuated, read_joints
from torsor.formats.urdf.links import read_links
from torsor.formats.urdf.schema import unread
from torsor.formats.xml.parser import Element
from torsor.model import Model
from torsor.model.builder import with_world
from torsor.model.description import WORLD


def read(robot: Element, findings: list[Finding], resources: Resources, *, mimic: bool, upright: bool = True) -> Model:
    """The model in a <robot>. It adds to `findings`. `upright` says whether glTF meshes are turned so."""
    if robot.find("link") is None:
        raise robot.error("<robot> has no <link>.")
    findings += unread(robot)
    name = robot.get("name")
    if not name:
        name = "robot"
        findings.append(robot.finding("info", "default", '<robot> has no name, and is called "robot".'))
    links = read_links(robot, resources, findings, upright)
    joints = read_joints(robot, findings, mimic=mimic)
    joined = {name for joint in joints for name in (joint.parent, joint.child)}
    for link in links:
        if link.name == WORLD and WORLD not in joined and len(links) > 1 and not link.mass:
            findings.append(link.finding("info", "ignored", "nothing is joined to it, so it is left out."))
            links = [other for other in links if other is not link]
    actuated = read_actuated(robot, joints, findings)
    model = Model(name, with_world(links, joints), tuple(joints), actuated=actuated, findings=tuple(findings))
    return with_extensions(model, robot)
