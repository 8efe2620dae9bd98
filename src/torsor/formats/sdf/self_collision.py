"""Which of a model's links collide with each other, as Torsor writes that in SDF and in URDF's <gazebo>."""

from collections.abc import Collection
from typing import NamedTuple

from torsor.findings import Finding
from torsor.formats.extensions import EXCLUDE, SELF_COLLISION
from torsor.formats.sdf.values import switch
from torsor.formats.xml.parser import Element
from torsor.formats.xml.writer import Node
from torsor.model import Model


class Exclusions(NamedTuple):
    pairs: tuple[tuple[str, str], ...]
    overlaps: bool  # Whether links that overlap at neutral never touch either.


def read_exclusions(element: Element, prefix: str, links: Collection[str], findings: list[Finding]) -> Exclusions:
    """`prefix` is what the links have in front of the names that the element gives."""
    pairs = []
    for each in element.find_all(EXCLUDE):
        pair = prefix + each.require("first"), prefix + each.require("second")
        if stray := next((name for name in pair if name not in links), None):
            findings.append(each.finding("warning", "ignored", f'<{EXCLUDE}> names "{stray}", which is no link.'))
        else:
            pairs.append(pair)
    return Exclusions(tuple(pairs), switch(element, "exclude_overlaps"))


def add_exclusions(parent: Node, model: Model) -> None:
    node = parent.add(SELF_COLLISION, exclude_overlaps=model.exclude_overlaps)
    shaped = {link.name for link in model.links if link.collisions}
    for first, second in model.excluded:
        if first in shaped and second in shaped:
            node.add(EXCLUDE, first=first, second=second)
