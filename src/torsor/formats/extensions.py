"""Torsor's own attributes and elements in URDF and SDF, for what those cannot say. Other programs pass them over."""

from torsor.formats.xml.writer import Node

NAMESPACES = {"torsor": "urn:torsor", "gz": "http://gazebosim.org/schema"}

TRUE_NAME = "torsor:name"  # Of anything whose name SDF does not allow.
ACTIVE = "torsor:active"  # Of a <sensor> or a <turnGravityOff>: whether it acts unasked, if that is not the rule.
HULL = "torsor:hull"  # Of a <collision>: its mesh collides as its convex hull.
GROUP, MASK = "torsor:group", "torsor:mask"  # Of a surface's <contact>: Torsor's 63 bits of each.
ONE_COLLISION = "torsor:collision"  # In a link's <gazebo>: the <surface> of its shape at an `index`.
SELF_COLLISION = "torsor:self_collision"  # In a <model> or a <gazebo>: its links collide, but for the pairs inside.
EXCLUDE = "torsor:exclude"


def declare_namespaces(root: Node) -> None:
    used = root.prefixes()
    root.attributes |= {f"xmlns:{prefix}": name for prefix, name in NAMESPACES.items() if prefix in used}
