"""Reads MoveIt's semantic description (SRDF): the pairs of links that are not checked, groups, and their states."""

import dataclasses
import functools
import itertools
import os

import numpy as np

from torsor.errors import counted, quoted, suggestion
from torsor.files import file_name
from torsor.findings import Finding
from torsor.formats import xacro
from torsor.formats.xml.parser import Element, read_xml, times
from torsor.model import Model

_RULES = ("disable_default_collisions", "enable_collisions", "disable_collisions")


def read_exclusions(path: str | os.PathLike[str], model: Model) -> tuple[tuple[tuple[str, str], ...], list[Finding]]:
    """Reads the pairs of links that are not checked.

    As in MoveIt, a link may be switched off, then some of its pairs on again, and last any pair off.
    """
    root, findings = _read(path)
    links = {link.name: bool(link.collisions) for link in model.links}
    unknown = dict[str, list[Element]]()

    def named(element: Element, *attributes: str) -> list[str]:
        names = [element.require(attribute) for attribute in attributes]
        for name in names:
            if name not in links:
                unknown.setdefault(name, []).append(element)
        return names if all(name in links for name in names) else []

    silent, enabled, disabled = map(root.find_all, _RULES)
    shaped = [name for name, has_shapes in links.items() if has_shapes]
    pairs = set(map(frozenset, itertools.product({name for e in silent for name in named(e, "link")}, shaped)))
    pairs -= {frozenset(named(element, "link1", "link2")) for element in enabled}
    pairs |= {frozenset(named(element, "link1", "link2")) for element in disabled}
    if unknown and not any(pairs):
        first, *_ = unknown[next(iter(unknown))]
        name = next(iter(unknown))
        raise first.error(f"the robot has no link {quoted(unknown)}. Is this its SRDF? {suggestion(name, links)}")
    for name, elements in unknown.items():
        message = f'the robot has no link "{name}", so its pairs are ignored{times(len(elements))}.'
        findings.append(elements[0].finding("warning", "unknown-link", message))
    if not (silent or disabled):
        findings.append(root.finding("warning", "no-exclusions", "the file disables no collisions."))
    return tuple(sorted((min(pair), max(pair)) for pair in pairs if len(pair) == 2)), findings


def with_file_groups(model: Model, path: str | os.PathLike[str]) -> Model:
    """The model with the file's groups, unless it has its own of those names. The same two give the same object."""
    return _grouped(model, tuple(_groups(_read(path)[0], model).items()))


def with_semantics(model: Model, path: str | os.PathLike[str]) -> Model:
    """The model with the file's groups, and with their states as named configurations."""
    root, _ = _read(path)
    groups = _groups(root, model)
    if not any(groups.values()):
        raise root.error("the file has no <group> with a joint of this robot. Is this its SRDF?")
    joints = model.coordinates.joints
    states = {name: dict(positions) for name, positions in model.configurations}
    for state in root.find_all("group_state"):
        for element in (each for each in state.find_all("joint") if each.require("name") in joints):
            joint = joints[element.require("name")]
            try:
                numbers = np.array(element.require("value").split(), float)
            except ValueError:
                numbers = np.zeros(0)
            if len(numbers) != joint.nq or not np.isfinite(numbers).all():
                raise element.error(f'the value of "{joint.name}" must be {counted(joint.nq, "finite number")}.')
            if joint.nq > joint.nv:  # MoveIt's quaternions are x y z w.
                numbers[-4:] = np.roll(numbers[-4:], 1)
            states.setdefault(state.require("name"), {})[joint.name] = numbers
    groups = dict(model.groups) | groups
    return dataclasses.replace(model, groups=tuple(groups.items()), configurations=tuple(states.items()))


@functools.lru_cache(maxsize=16)
def _grouped(model: Model, groups: tuple[tuple[str, tuple[str, ...]], ...]) -> Model:
    new = tuple(group for group in groups if group[0] not in dict(model.groups))
    return dataclasses.replace(model, groups=model.groups + new) if new else model


def _groups(root: Element, model: Model) -> dict[str, tuple[str, ...]]:
    """Each group's joints that have coordinates, in the robot's order. What the robot does not have is passed over.

    As in MoveIt, a link stands for the joint above it, and a chain for the joints between its two links.
    A group is left out if it has in it one that the file does not define, as Solo's and HyQ's do.
    """
    above = {joint.child: joint for joint in model.joints}
    elements = {element.require("name"): element for element in root.find_all("group")}

    def up_from(link: str | None) -> set[str]:
        joints = set()
        while link in above:
            joints.add(above[link].name)
            link = above[link].parent
        return joints

    def own(group: Element) -> set[str]:
        joints = {element.require("name") for element in group.find_all("joint")}
        joints |= {above[link].name for e in group.find_all("link") if (link := e.require("name")) in above}
        for chain in group.find_all("chain"):
            base, tip = chain.require("base_link"), chain.require("tip_link")
            if {base, tip} <= {model.links[0].name, *above}:
                joints |= up_from(base) ^ up_from(tip)
        return joints

    groups = {}
    for name in elements:
        members = [name]
        for member in members:  # It grows as groups within groups are found.
            if member not in elements:
                break
            for inner in elements[member].find_all("group"):
                members += [inner.require("name")] * (inner.require("name") not in members)
        else:
            joints = set().union(*(own(elements[member]) for member in members))
            groups[name] = tuple(joint for joint in model.coordinates.joints if joint in joints)
    return groups


def _read(path: str | os.PathLike[str]) -> tuple[Element, list[Finding]]:
    root, findings = read_xml(file_name(path), most={})
    if root.tag != "robot" or root.find("link") is not None:
        what = "describes links, as a URDF does" if root.tag == "robot" else f"starts with <{root.tag}>"
        raise root.error(f"the file {what}. An SRDF is a <robot> that has <disable_collisions> in it.")
    if (sign := xacro.first_sign(root)) is not None:
        raise sign.error(f"the file is xacro, as <{sign.tag}> shows. Expand it first.")
    return root, findings
