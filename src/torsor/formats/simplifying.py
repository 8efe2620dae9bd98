"""Rewrites a model in the fewer terms that a format has. Its links move as they did."""

import dataclasses
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from torsor.findings import Finding
from torsor.model import Joint, Link, Loop, Mimic, Model
from torsor.model.description import WORLD
from torsor.model.joints import SETTINGS
from torsor.model.motions import Slide, Turn
from torsor.names import Names, carrier_name


def has_own_place(model: Model) -> bool:
    """Whether its root floats, or stands anywhere but at the world's origin."""
    return any(joint.parent is None for joint in model.joints[:1]) or not np.array_equal(model.placement, np.eye(4))


def on_world(model: Model, findings: list[Finding]) -> Model:
    """The model with a root called `world` that is the world itself. A link that only had that name gets another."""
    root = model.links[0]
    if root.name == WORLD and not has_own_place(model):
        return model
    other = Names(model.frame_names).new(WORLD)

    def link(name: str | None) -> str:
        return WORLD if name is None else other if name == WORLD else name

    def placed(loop: Loop) -> Loop:
        X = loop.second_pose if loop.second else model.placement @ loop.second_pose
        return dataclasses.replace(loop.renamed("", link), second_pose=X)

    if other != WORLD:
        findings.append(Finding("info", "renamed", f'the link "world" is not the world, and is written as "{other}".'))
    joints = list(model.joints)
    if not joints or joints[0].parent is not None:
        joints.insert(0, Joint(Names(j.name for j in joints).new(f"{root.name}_fixed"), "fixed", None, root.name))
    joints[0] = dataclasses.replace(joints[0], pose=model.placement @ joints[0].pose)
    return dataclasses.replace(
        model,
        links=(Link(WORLD), *(dataclasses.replace(old, name=link(old.name)) for old in model.links)),
        joints=tuple(dataclasses.replace(old, parent=link(old.parent), child=link(old.child)) for old in joints),
        frames=tuple(dataclasses.replace(old, name=link(old.name), link=link(old.link)) for old in model.frames),
        loops=tuple(placed(loop) if isinstance(loop, Loop) else loop for loop in model.all_loops),
        idle_loops=(),
        tendons=tuple(tendon.renamed("", link) for tendon in model.tendons),
        actuators=tuple(actuator.renamed("", link) for actuator in model.actuators),
        sensors=tuple(sensor.renamed("", link) for sensor in model.sensors),
        cameras=tuple(camera.renamed("", link) for camera in model.cameras),
        excluded=tuple((link(first), link(second)) for first, second in model.excluded),
        placement=None,
    )


def in_steps(model: Model, joints: Collection[Joint], findings: list[Finding]) -> Model:
    """The model with each of these joints as a chain of hinges, slides and balls. `q` keeps its layout."""
    if not joints:
        return model
    links = Names(model.frame_names)
    names = Names(joint.name for joint in model.joints)
    chains = {joint.name: list(_chain(joint, links, names)) for joint in joints}
    for joint in joints:
        steps = ", ".join(f'"{step.name}"' for step in chains[joint.name])
        rates = " Its linear velocity is then in its parent's axes, and comes first." * (joint.type == "floating")
        findings.append(joint.finding("info", "split-joint", f"the {joint.type} joint is written as {steps}.{rates}"))

    def shared(positions: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for name, position in positions.items():
            own = [step for step in chains.get(name, ()) if step.mimic is None]
            parts = np.split(np.atleast_1d(position), np.cumsum([step.nq for step in own[:-1]], dtype=int))
            yield from zip([step.name for step in own] or [name], parts, strict=True)

    driven = model.actuated and {s.name for name in model.actuated for s in chains.get(name, ())} | model.actuated
    return dataclasses.replace(
        model,
        links=(*model.links, *(Link(step.child) for chain in chains.values() for step in chain[:-1])),
        joints=tuple(step for joint in model.joints for step in chains.get(joint.name, [joint])),
        sensors=tuple(
            dataclasses.replace(s, on=chains[s.on][-1].name) if s.is_on_joint and s.on in chains else s
            for s in model.sensors
        ),
        actuated=None if driven is None else frozenset(driven),
        configurations=tuple((name, dict(shared(dict(positions)))) for name, positions in model.configurations),
    )


def _chain(joint: Joint, links: Names, names: Names) -> Iterator[Joint]:
    steps: list[tuple[str, str, dict[str, Any]]] = []  # Each with its name and its type.
    drawn = joint.drawn_at

    def settings(k: int | slice) -> dict[str, Any]:
        return {name: getattr(joint, name)[k] for name in SETTINGS}

    if joint.type == "screw":
        advance = {"axis": joint.axis, "mimic": Mimic(joint.name, joint.pitch)}
        steps.append((names.new(f"{joint.name}.advance"), "prismatic", advance))
        steps.append(
            (joint.name, "revolute", settings(0) | {"axis": joint.axis, "mimic": joint.mimic, "neutral": drawn})
        )
    elif joint.type == "floating":
        for k, axis in enumerate(np.eye(3)):
            options = settings(3 + k) | {"axis": axis, "neutral": drawn[k]}
            steps.append((names.new(f"{joint.name}.{'xyz'[k]}"), "prismatic", options))
        steps.append((joint.name, "ball", settings(slice(3)) | {"neutral": drawn[3:]}))
    else:
        for k, (motion, part) in enumerate(zip(joint.motions, joint.kind.positions, strict=True)):
            assert isinstance(motion, Turn | Slide)
            kind = "revolute" if isinstance(motion, Turn) else "prismatic"
            steps.append(
                (names.new(f"{joint.name}.{part}"), kind, settings(k) | {"axis": motion.axis, "neutral": drawn[k]})
            )
    parent = joint.parent
    pose = joint.pose
    for number, (name, kind, options) in enumerate(steps, start=1):
        if np.isfinite([options.get("lower", np.inf), options.get("upper", np.inf)]).any():
            options |= {"stop_stiffness": joint.stop_stiffness, "stop_damping": joint.stop_damping}
        child = joint.child if number == len(steps) else links.new(carrier_name(joint.child, name))
        yield Joint(name, kind, parent, child, pose=pose, file=joint.file, line=joint.line, **options)
        parent = child
        pose = None
