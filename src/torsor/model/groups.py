"""Groups of joints: the loops that tie them to others, and the model that a group sees when the rest stand still."""

import dataclasses
import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from torsor.errors import ArgumentError, quoted, unknown_name
from torsor.model.coordinates import name_list
from torsor.model.description import Model
from torsor.model.loops import Coupling, Loop
from torsor.names import unused


def joints_named(model: Model, names: str | Iterable[str]) -> tuple[str, ...]:
    """The names, with each group's joints in place of its own. A joint comes before a group of the same name."""
    listed = name_list(names, "joint")
    if not model.groups:
        return listed
    groups = {name: joints for name, joints in model.groups if name not in model.coordinates.places}
    for name in listed:
        if name not in groups and name not in model.coordinates.places and name not in model.part_names("joint"):
            raise unknown_name("joint or group", name, [*groups, *model.coordinates.joints])
    return tuple(joint for name in listed for joint in groups.get(name, (name,)))


def with_groups(model: Model, groups: Mapping[str, Any]) -> Model:
    """The model with more groups, each of joints and of earlier groups. One that has them all is returned as it is."""
    for name, members in groups.items():
        if not isinstance(name, str) or not name:
            raise ArgumentError(f"A group's name must be text and not empty, not {name!r}.")
        joints = tuple(dict.fromkeys(model.coordinates.place(joint).owner for joint in joints_named(model, members)))
        if name in model.coordinates.places and joints != (name,):
            raise ArgumentError(f'"{name}" is the name of a joint. Give the group another.')
        if (name, joints) not in model.groups:
            model = dataclasses.replace(model, groups=tuple((dict(model.groups) | {name: joints}).items()))
    return model


def joints_of(model: Model, loop: Loop | Coupling) -> set[str]:
    """The joints with coordinates that can open a loop."""
    places = model.coordinates.places
    if isinstance(loop, Coupling):
        return {places[name].owner for name in loop.terms}
    above = {joint.child: joint for joint in model.joints}
    between: set[str] = set()
    for link in (loop.first, loop.second):
        while link in above:
            between ^= {above[link].name}
            link = above[link].parent
    return {places[name].owner for name in between if name in places}


def tied(model: Model, joints: Iterable[str], among: Collection[str] | None = None) -> set[str]:
    """The joints, and all that loops make move with them. Only those `among` some may."""
    found = set(joints)
    loops = [{j for j in joints_of(model, loop) if among is None or j in among} for loop in model.loops]
    while more := {joint for loop in loops if loop & found for joint in loop} - found:
        found |= more
    return found


def whole_group(model: Model, names: str | Iterable[str]) -> set[str]:
    """The joints that are named, with those that are `tied` to them. None of those may be a motor that was left out."""
    named = {model.coordinates.place(joint).owner for joint in joints_named(model, names)}
    group = tied(model, named)
    if motors := [joint for joint in model.actuated_joints if joint in group - named]:
        raise ArgumentError(f"A loop makes {quoted(motors)} move with these joints. Name all its motors, or none.")
    return group


def carried(model: Model, group: Collection[str]) -> Model:
    """The model in which the other joints have no limits and no loops. The group must have all that it is `tied` to.

    Inverse dynamics gives the group the forces that it did, since a loop puts none on a joint that is outside it.
    """
    others = model.coordinates.joints.keys() - group
    places = model.coordinates.places
    free: dict[str, Any] = {"lower": -math.inf, "upper": math.inf, "velocity": math.inf, "effort": math.inf}
    joints = tuple(
        dataclasses.replace(joint, **free) if joint.name in places and places[joint.name].owner in others else joint
        for joint in model.joints
    )
    actuated = frozenset(model.actuated_joints) | others
    return dataclasses.replace(model, joints=joints, loops=_loops_of(model, group), actuated=actuated)


def braked(model: Model, group: Collection[str]) -> Model:
    """The model whose dynamics hold the other joints still, wherever they are. The group is as for `carried`."""
    loops = list(_loops_of(model, group))
    taken = {loop.name for loop in model.all_loops}
    for name, joint in model.coordinates.joints.items():
        if name not in group:
            label = unused(f"{name}_brake", taken)
            loops.append(Coupling(label, name) if joint.nq == 1 else Loop(label, "weld", joint.child, joint.parent))
    actuated = frozenset(name for name in model.actuated_joints if name in group)
    return dataclasses.replace(model, loops=tuple(loops), actuated=actuated)


def _loops_of(model: Model, group: Collection[str]) -> tuple[Loop | Coupling, ...]:
    return tuple(loop for loop in model.loops if not joints_of(model, loop).isdisjoint(group))
