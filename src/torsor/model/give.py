"""A joint's give: springs and dampers in the directions that it forbids.

Each such direction becomes a passive coordinate, on a massless link between the joint's parent and the joint. So the
joint keeps its name, its motor and its limits, and every query and every integrator sees the give.
"""

import dataclasses
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from torsor.errors import ModelError
from torsor.model.description import WORLD, Model
from torsor.model.joints import SETTINGS, Joint
from torsor.model.parts import Link
from torsor.spatial.vectors import across

_STEPS = ("x", "y", "z", "turn")


class Spring(NamedTuple):
    stiffness: float = math.inf
    damping: float = 0.0


RIGID = Spring()


class Give(NamedTuple):
    """How a joint resists the turns that it forbids, a shift along its axis, and one across that."""

    angular: Spring = RIGID
    along: Spring = RIGID
    across: Spring = RIGID


def with_give(model: Model, gives: Mapping[str, Give]) -> Model:
    """The model in which these joints give way. The links on the two sides of one still never touch."""
    chains = {j.name: steps for j in model.joints if j.name in gives and (steps := _steps(j, gives[j.name]))}
    if not chains:
        return model
    added = [step for steps in chains.values() for step in steps]
    joints = [
        dataclasses.replace(j, parent=chains[j.name][-1].child, pose=None) if j.name in chains else j
        for j in model.joints
    ]
    says_which = model.actuated is not None or model.actuators
    return dataclasses.replace(
        model,
        links=(*model.links, *(Link(step.child, file=step.file, line=step.line) for step in added)),
        joints=tuple(step for joint in joints for step in (*chains.get(joint.name, ()), joint)),
        excluded=(*model.excluded, *_neighbours(model, chains)),
        actuated=model.actuated if says_which else frozenset(model.actuated_joints),
    )


def without_give(model: Model) -> tuple[Model, dict[str, Give]]:
    """Undoes `with_give`, for a format that says it in its own way.

    Coordinates that have been edited since, or that another part names, stay the joints that they are.
    """
    by_name = {joint.name: joint for joint in model.joints}
    bare = {link.name for link in model.links if not (link.mass or link.visuals or link.collisions)}
    gives, joints = dict[str, Give](), dict(by_name)
    for joint in model.joints:
        found = {step: by_name[name] for step in _STEPS if (name := _step_name(joint, step)) in by_name}
        steps = list(found.values())
        if not steps or not all(step.nv and step.child in bare for step in steps) or steps[-1].child != joint.parent:
            continue
        springs = {key: Spring(float(step.stiffness[0]), float(step.damping[0])) for key, step in found.items()}
        give = Give(*(springs.get(key, RIGID) for key in ("turn", "x", "y")))
        plain = dataclasses.replace(joint, parent=steps[0].parent, pose=steps[0].pose)
        if joint.type != "floating" and list(map(_numbers, _steps(plain, give))) == list(map(_numbers, steps)):
            gives[joint.name], joints[joint.name] = give, plain
            for step in steps:
                del joints[step.name]
    if not gives:
        return model, {}
    gone = {joint.child for name, joint in by_name.items() if name not in joints}
    links = tuple(link for link in model.links if link.name not in gone)
    try:
        rigid = dataclasses.replace(model, links=links, joints=tuple(joints.values()))
    except (ModelError, ValueError):
        return model, {}
    implied = set(_neighbours(rigid, gives))
    drives_all = (
        not rigid.actuators and rigid.actuated_joints == dataclasses.replace(rigid, actuated=None).actuated_joints
    )
    excluded = tuple(pair for pair in model.excluded if pair not in implied)
    return dataclasses.replace(rigid, excluded=excluded, actuated=None if drives_all else rigid.actuated), gives


def _step_name(joint: Joint, step: str) -> str:
    return f"{joint.name}_give_{step}"


def _steps(joint: Joint, give: Give) -> list[Joint]:
    """The sprung joints that come before a joint: slides along x, which is its axis, and along y and z; then a turn.

    A universal joint has no turn, since the one that it forbids is between its own two.
    """
    if joint.type == "floating":
        raise joint.error("a floating joint forbids nothing, so it cannot give way.")
    y, z = across(joint.axis)
    motions: dict[str, tuple[str, dict[str, Any], Spring]] = {}
    if joint.type != "prismatic":
        motions["x"] = "prismatic", {"axis": joint.axis}, give.along
    if joint.type != "planar":
        motions |= {"y": ("prismatic", {"axis": y}, give.across), "z": ("prismatic", {"axis": z}, give.across)}
    if joint.type in ("fixed", "prismatic"):
        motions["turn"] = "ball", {}, give.angular
    elif joint.type not in ("ball", "universal"):
        motions["turn"] = "universal", {"axis": y, "second_axis": z}, give.angular
    steps = list[Joint]()
    for key, (kind, axes, spring) in motions.items():
        if spring.stiffness < math.inf:
            name = _step_name(joint, key)
            parent, pose = (steps[-1].child, None) if steps else (joint.parent, joint.pose)
            steps.append(
                Joint(name, kind, parent, name, pose=pose, **axes, **spring._asdict(), file=joint.file, line=joint.line)
            )
    return steps


def _numbers(step: Joint) -> list[Any]:
    arrays = (getattr(step, name) for name in ("pose", "axis", "second_axis", *SETTINGS))
    return [step.name, step.type, step.parent, step.child, step.mimic, *(np.ravel(x).tolist() for x in arrays)]


def _neighbours(model: Model, soft: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The pairs of links with shapes that are on the two sides of these joints, with all that is welded to them."""
    heads = {model.links[0].name: model.links[0].name}
    for joint in model.joints:
        is_weld = not joint.nv and joint.name not in soft
        heads[joint.child] = heads[joint.parent] if is_weld and joint.parent else joint.child
    shaped: dict[str, Sequence[str]] = defaultdict(tuple)
    for link in (link for link in model.links if link.collisions and link.name != WORLD):
        shaped[heads[link.name]] = (*shaped[heads[link.name]], link.name)
    for joint in (joint for joint in model.joints if joint.name in soft):
        yield from itertools.product(shaped[heads[joint.parent or joint.child]], shaped[joint.child])
