"""Cuts a model whose root is the world into the pieces that nothing ties to each other."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from torsor.formats.spanning_tree import Groups
from torsor.model import Actuator, Link, Loop, Model
from torsor.model.description import WORLD
from torsor.model.parts import Part


def pieces(model: Model) -> Iterator[Model]:
    """The trees that hang from the world, each with those that a loop, a mimic, a tendon or an actuator ties it to.

    Each has a bare world as its root. What is on the world alone is in none of them, nor is a sensor that refers to
    another piece. An actuator that acts on nothing that moves is beside its neighbour in the file: idle, or if it
    is adhesion, on the piece's world.
    """
    tied = _links_of_parts(model)
    of_link = _piece_of_each_link(model, list(tied.values()))
    of_joint = {joint.name: of_link[joint.child] for joint in model.joints}
    of_part = {part: next(filter(None, map(of_link.get, links)), None) for part, links in tied.items()}
    moving = {of_joint[joint.name] for joint in model.joints if joint.nv}
    jointed = [of_joint[j.name] for j in sorted(model.joints, key=lambda j: j.type == "floating") if j.nv]
    spare = jointed[0] if jointed and any(a.adhesion for a in model.actuators) else None
    homes = dict(_hosts({a: of_part[a] if of_part[a] in moving else None for a in model.actuators}, spare))
    actuators = tuple(homes)
    of_part.update(homes.items())
    owners: dict[str, dict[str, Any]] = {"frame": of_link, "joint": of_joint}
    owners |= {
        "actuator": {a.name: of_part[a] for a in actuators},
        "tendon": {t.name: of_part[t] for t in model.tendons},
    }
    parts: dict[str | None, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for link in model.links[1:]:
        parts[of_link[link.name]]["links"].append(link)
    for joint in model.joints:
        parts[of_joint[joint.name]]["joints"].append(joint)
    users = defaultdict(set)  # Of each frame.
    for part in (*model.tendons, *actuators):
        for name in part.frames:
            users[name].add(of_part[part])
    for frame in model.frames:
        for piece in users[frame.name] if frame.link == WORLD else [of_link[frame.link]]:
            parts[piece]["frames"].append(frame)
    for field, members in (("loops", model.all_loops), ("tendons", model.tendons), ("actuators", actuators)):
        for member in members:
            parts[of_part[member]][field].append(member)
    for sensor in model.sensors:
        piece = owners[sensor.kind.on].get(sensor.on)
        touched = (side.name for side in (*(sensor.own or ()), *sensor.other))
        if all(of_link.get(name) == piece for name in touched) and of_link.get(sensor.reference or "", piece) == piece:
            parts[piece]["sensors"].append(sensor)
    for first, second in model.excluded:
        if of_link.get(first) == of_link.get(second):
            parts[of_link.get(first)]["excluded"].append((first, second))
    for field, owner in (("configurations", of_joint), ("controls", owners["actuator"])):
        for name, values in getattr(model, field):
            shares: dict[str, dict[str, Any]] = defaultdict(dict)
            for key, value in values.items():
                shares[owner[key]][key] = value
            for piece, share in shares.items():
                parts[piece][field].append((name, share))

    driven = set(model.actuated_joints)
    for name, lists in ((name, lists) for name, lists in parts.items() if name is not None):
        fields: dict[str, Any] = {field: tuple(items) for field, items in lists.items()}
        fields["links"] = (Link(WORLD), *fields["links"])
        actuated = frozenset(joint.name for joint in fields["joints"] if joint.name in driven)
        yield Model(name, **fields, actuated=actuated, gravity=model.gravity, exclude_overlaps=model.exclude_overlaps)


def _hosts(own: Mapping[Actuator, str | None], spare: str | None) -> Iterator[tuple[Actuator, str | None]]:
    """Each actuator with its piece. One that has none is in that of the one before, or after, or else in `spare`."""
    last = next(filter(None, own.values()), spare)
    for actuator, piece in own.items():
        last = piece or last
        if piece is None and actuator.adhesion:
            yield dataclasses.replace(actuator, adhesion=WORLD), last
        elif piece is None:
            source: dict[str, Any] = {"file": actuator.file, "line": actuator.line}
            yield Actuator(actuator.name, {}, gain=0.0, control_range=actuator.control_range, **source), last
        else:
            yield actuator, piece


def _links_of_parts(model: Model) -> dict[Part, list[str]]:
    """The links that each loop, tendon and actuator acts on."""
    moved = {joint.name: joint.child for joint in model.joints}
    hosts = {frame.name: frame.link for frame in model.frames}
    links: dict[Part, list[str]] = {}
    for loop in model.all_loops:
        links[loop] = (
            [loop.first, loop.second or WORLD] if isinstance(loop, Loop) else [moved[name] for name in loop.terms]
        )
    for part in (*model.tendons, *model.actuators):
        links[part] = [*(moved[name] for name in part.gears), *(hosts.get(name, name) for name in part.frames)]
    tendons = {tendon.name: links[tendon] for tendon in model.tendons}
    return links | {actuator: tendons[actuator.tendon] for actuator in model.actuators if actuator.tendon}


def _piece_of_each_link(model: Model, ties: list[list[str]]) -> dict[str, str]:
    """The connected component of each link, by the name of that component's first link."""
    tops: dict[str, str] = {}
    for joint in model.joints:
        tops[joint.child] = tops.get(joint.parent or WORLD, joint.child)
    moved = {joint.name: joint.child for joint in model.joints}
    groups = Groups()
    firsts = dict[str, str]()
    for tie in (*ties, *([joint.child, moved[joint.mimic.leader]] for joint in model.joints if joint.mimic)):
        ends = [tops[name] for name in tie if name in tops]
        for end in ends[1:]:
            groups.join(ends[0], end)
    return {link: firsts.setdefault(groups.of(top), top) for link, top in tops.items()}
