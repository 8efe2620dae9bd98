"""Friction that depends on a joint's load and speed. MJCF has none, so it is kept among the file's custom numbers."""

import dataclasses
from collections.abc import Iterator

from torsor.errors import ModelError, unknown_name
from torsor.formats.mjcf.values import custom_numbers
from torsor.formats.xml.parser import Element
from torsor.formats.xml.writer import Node
from torsor.model import Model
from torsor.model.joints import FRICTION_LAW, Joint

_PREFIX = "torsor:friction:"


def with_friction_laws(joints: dict[str, Joint], root: Element) -> dict[str, Joint]:
    joints = dict(joints)
    for name, element in custom_numbers(root, _PREFIX):
        if name not in joints:
            raise element.error(str(unknown_name("joint", name, joints)))
        law = dict(zip(FRICTION_LAW, element.numbers("data", len(FRICTION_LAW)), strict=True))
        try:
            joints[name] = dataclasses.replace(joints[name], **law)  # type: ignore[arg-type]
        except ModelError as error:
            raise element.error(error.message) from None
    return joints


def friction_numbers(model: Model) -> Iterator[Node]:
    """The <numeric> of each joint that needs one."""
    for joint in model.joints:
        if not joint.is_coulomb:
            yield Node("numeric", name=_PREFIX + joint.name, data=[getattr(joint, key).max() for key in FRICTION_LAW])
