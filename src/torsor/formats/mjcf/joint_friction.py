"""Friction that depends on a joint's load and speed. MJCF has none, so it is kept among the file's custom numbers."""

import dataclasses

from torsor.errors import ModelError, unknown_name
from torsor.formats.xml.parser import Element
from torsor.formats.xml.writer import Node
from torsor.model import Model
from torsor.model.joints import FRICTION_LAW, Joint

_PREFIX = "torsor:friction:"


def with_friction_laws(joints: dict[str, Joint], root: Element) -> dict[str, Joint]:
    joints = dict(joints)
    for element in (numeric for section in root.find_all("custom") for numeric in section.find_all("numeric")):
        if (label := element.get("name") or "").startswith(_PREFIX):
            if (name := label.removeprefix(_PREFIX)) not in joints:
                raise element.error(str(unknown_name("joint", name, joints)))
            law = dict(zip(FRICTION_LAW, element.numbers("data", len(FRICTION_LAW)), strict=True))
            try:
                joints[name] = dataclasses.replace(joints[name], **law)  # type: ignore[arg-type]
            except ModelError as error:
                raise element.error(error.message) from None
    return joints


def custom_section(model: Model) -> Node:
    section = Node("custom")
    for joint in model.joints:
        if not joint.is_coulomb:
            section.add("numeric", name=_PREFIX + joint.name, data=[getattr(joint, key).max() for key in FRICTION_LAW])
    return section
