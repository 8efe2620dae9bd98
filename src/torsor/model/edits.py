"""Changes to a model's structure. Each returns a new model."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array
from torsor.errors import ArgumentError, quoted, unknown_name
from torsor.findings import Finding
from torsor.inertia import MassProperties
from torsor.inertia.tensor import inertia_of
from torsor.model.coordinates import name_list
from torsor.model.description import WORLD, Model
from torsor.model.groups import joints_named, joints_of
from torsor.model.joints import Joint
from torsor.model.loops import LOCKED_PLAY, Coupling, Loop, poses_of_links
from torsor.model.parts import Link
from torsor.model.sensors import OF_COORDINATES
from torsor.names import Names, unused
from torsor.spatial.transforms import checked_pose, inverse, variable_pose

FLOATING_JOINT = "root_joint"


def with_base(model: Model, floating: bool | None) -> Model:
    """The robot floating or fixed, or for `None` as it is. What floats is the root link, whatever its name."""
    if floating not in (None, True, False):
        raise ArgumentError(f"floating must be True, False or None, not {floating!r}.")
    base = model.floating_joint or _first_of_several(model)
    if floating is None or bool(floating) == (base is not None):
        return model
    if base is not None:
        return lock(model, base.name)
    root = model.links[0]
    findings = model.findings
    if root.name == WORLD:
        findings += (root.finding("info", "floating-world", "it is the root, so it is the base that floats."),)
    name = unused(FLOATING_JOINT, {joint.name for joint in model.joints})
    base = Joint(name, "floating", None, root.name, file=root.file, line=root.line)
    return dataclasses.replace(model, joints=(base, *model.joints), findings=findings)


def _first_of_several(model: Model) -> Joint | None:
    """The base of a model in several pieces, all of which float."""
    on_top = [joint for joint in model.joints if joint.parent == WORLD == model.links[0].name]
    return on_top[0] if on_top and all(joint.type == "floating" for joint in on_top) else None


def place(model: Model, pose: ArrayLike | None, gravity: ArrayLike | None) -> Model:
    placement = model.placement if pose is None else checked_pose(pose, "pose")
    if model.floating_joint is not None and not np.array_equal(placement, model.placement):
        raise ArgumentError("A floating base is placed by the first seven numbers of q. Give only gravity here.")
    return dataclasses.replace(model, placement=placement, gravity=model.gravity if gravity is None else gravity)


def lock(model: Model, joints: Mapping[str, Any] | str | Iterable[str]) -> Model:
    """The named joints and their followers welded: at the positions given, or else at neutral.

    A loop that has no other joints is dropped.
    """
    coordinates = model.coordinates
    q = coordinates.configuration(joints if isinstance(joints, Mapping) else {})
    locked = {coordinates.place(name).owner for name in joints_named(model, joints)}
    welded = {name: where.position(q) for name, where in coordinates.places.items() if where.owner in locked}
    kept = []
    shift = np.eye(4)
    for joint in model.joints:
        if joint.name not in welded:
            kept.append(joint)
            continue
        X_PC = joint.child_pose(welded[joint.name])
        if joint.parent is None:
            shift = X_PC
        else:
            kept.append(Joint(joint.name, "fixed", joint.parent, joint.child, pose=X_PC, **_source(joint)))
    configurations = tuple(
        (name, {joint: value for joint, value in positions.items() if joint not in locked})
        for name, positions in model.configurations
    )
    actuators = tuple(filter(None, (actuator.locked(welded) for actuator in model.actuators)))
    left: dict[str, set[str]] = {"joint": {joint.name for joint in kept}, "actuator": {a.name for a in actuators}}
    sensors = (s for s in model.sensors if s.on in left.get(s.kind.on, [s.on]))
    controls = ((name, {a: u for a, u in own.items() if a in left["actuator"]}) for name, own in model.controls)
    lost_all = model.actuators and not actuators  # That must not leave every other joint driven.
    rigid = [loop for loop in model.all_loops if isinstance(loop, Loop) and joints_of(model, loop) <= locked]
    return dataclasses.replace(
        model,
        joints=tuple(kept),
        loops=tuple(_locked_loops(model, welded, inverse(shift), rigid)),
        idle_loops=(),
        tendons=tuple(tendon.locked(welded) for tendon in model.tendons),
        actuators=actuators,
        controls=tuple(controls),
        sensors=tuple(s for s in sensors if not (s.type in OF_COORDINATES and s.on in welded)),
        actuated=frozenset(model.actuated_joints) if lost_all else model.actuated,
        placement=model.placement @ shift,
        configurations=configurations,
        groups=tuple((name, tuple(j for j in group if j not in locked)) for name, group in model.groups),
        findings=(*model.findings, *_left_open(model, rigid, q)),
    )


def attach(model: Model, other: Model | MassProperties, frame: str, pose: ArrayLike | None, prefix: str) -> Model:
    """`other` welded at `pose` in a frame: a model by its root, or mass properties as a new link."""
    if not isinstance(prefix, str):
        raise ArgumentError(f"prefix must be text, not {prefix!r}.")
    link, X_LF = _find_frame(model, frame)
    if isinstance(other, MassProperties):
        name = unused(f"{prefix}payload", model.frame_names)
        body = Link(name, mass=other.mass, center_of_mass=other.center_of_mass, inertia=inertia_of(other.covariance))
        other = Model(name, (body,), (), exclude_overlaps=False)
    else:
        other = _prefixed(with_base(other, floating=False), prefix, model.frame_names)
    other = _giving_up_names(other, model)
    model = _giving_up_names(model, other)
    _refuse_clashes(model, other)
    root = other.links[0].name
    name = unused(f"{root}_mount", {joint.name for joint in model.joints + other.joints})
    mount = Joint(name, "fixed", link, root, pose=X_LF @ variable_pose(pose, "pose"))
    either_says = any(part.actuated is not None or part.actuators for part in (model, other))
    return dataclasses.replace(
        model,
        links=model.links + other.links,
        joints=(*model.joints, mount, *other.joints),
        frames=model.frames + other.frames,
        loops=model.loops + other.loops,
        idle_loops=model.idle_loops + other.idle_loops,
        tendons=model.tendons + other.tendons,
        actuators=model.actuators + other.actuators,
        sensors=model.sensors + other.sensors,
        cameras=model.cameras + other.cameras,
        excluded=model.excluded + other.excluded,
        exclude_overlaps=model.exclude_overlaps or other.exclude_overlaps,
        actuated=frozenset(model.actuated_joints + other.actuated_joints) if either_says else None,
        configurations=_united(model.configurations + other.configurations),
        controls=_united(model.controls + other.controls),
        groups=model.groups + other.groups,
        findings=model.findings + other.findings,
    )


def _united(named: Iterable[tuple[str, Mapping[str, Any]]]) -> tuple[tuple[str, dict[str, Any]], ...]:
    """One entry for each name, with the values of all that have it."""
    united: dict[str, dict[str, Any]] = {}
    for name, values in named:
        united.setdefault(name, {}).update(values)
    return tuple(united.items())


def _left_open(model: Model, loops: Sequence[Loop], q: Array) -> Iterator[Finding]:
    poses = poses_of_links(model.links[0].name, model.joints, model.coordinates, q) if loops else {}
    poses[None] = np.eye(4)
    for loop in loops:
        gap = np.linalg.norm((poses[loop.first] @ loop.pose - poses[loop.second] @ loop.second_pose)[:3, 3])
        if loop.active and gap > LOCKED_PLAY:
            yield loop.finding(
                "warning", "open-loop", f"it was locked {gap:.3g} m open. Lock it where `assemble` says."
            )


def _locked_loops(
    model: Model, positions: Mapping[str, Array], X_PP: Array, rigid: Sequence[Loop]
) -> Iterator[Loop | Coupling]:
    """The loops of a model whose joints are locked, but for the `rigid` ones.

    `X_PP` is the old placement in the new one: what was fixed in the world stays where it was.
    """
    for loop in (loop for loop in model.all_loops if loop not in rigid):
        if isinstance(loop, Loop):
            yield loop if loop.second else dataclasses.replace(loop, second_pose=X_PP @ loop.second_pose)
        elif (left := loop.locked(positions)) is not None:
            yield left


def _source(joint: Joint) -> dict[str, Any]:
    return {"file": joint.file, "line": joint.line}


def _find_frame(model: Model, name: str) -> tuple[str, Array]:
    """A frame's link, and its pose there."""
    if not isinstance(name, str) or name not in model.frame_names:
        raise unknown_name("frame", name, model.frame_names)
    return next(((frame.link, frame.pose) for frame in model.frames if frame.name == name), (name, np.eye(4)))


def _prefixed(model: Model, prefix: str, taken: Iterable[str]) -> Model:
    """The model with a prefix on every name. A root called `world` is no longer the world, and is renamed."""

    def link(name: str | None) -> str:
        name = name or model.links[0].name  # What was fixed in the world is now fixed in the root.
        if name == WORLD == model.links[0].name:
            return unused(f"{prefix}{model.name or 'attached'}_base", {*model.frame_names, *taken})
        return prefix + name

    def joint(old: Joint) -> Joint:
        mimic = old.mimic and old.mimic._replace(leader=prefix + old.mimic.leader)
        parent = old.parent and link(old.parent)
        return dataclasses.replace(old, name=prefix + old.name, parent=parent, child=link(old.child), mimic=mimic)

    def loop(old: Loop | Coupling) -> Loop | Coupling:
        return old.renamed(prefix, link) if isinstance(old, Loop) else old.renamed(prefix)

    def finding(old: Finding) -> Finding:
        return dataclasses.replace(old, name=old.name and prefix + old.name)

    pinning = (model.links[0].name, None)  # A loop from the root to the world would join the root to itself.
    loops = (old for old in model.all_loops if isinstance(old, Coupling) or (old.first, old.second) != pinning)
    return dataclasses.replace(
        model,
        links=tuple(dataclasses.replace(old, name=link(old.name)) for old in model.links),
        joints=tuple(map(joint, model.joints)),
        frames=tuple(dataclasses.replace(old, name=prefix + old.name, link=link(old.link)) for old in model.frames),
        loops=tuple(map(loop, loops)),
        idle_loops=(),
        tendons=tuple(old.renamed(prefix, link) for old in model.tendons),
        actuators=tuple(old.renamed(prefix, link) for old in model.actuators),
        sensors=tuple(old.renamed(prefix, link) for old in model.sensors),
        cameras=tuple(old.renamed(prefix, link) for old in model.cameras),
        excluded=tuple((link(first), link(second)) for first, second in model.excluded),
        actuated=None if model.actuated is None else frozenset(prefix + name for name in model.actuated),
        configurations=tuple(
            (name, {prefix + key: value for key, value in positions.items()})
            for name, positions in model.configurations
        ),
        controls=tuple((name, {prefix + key: u for key, u in own.items()}) for name, own in model.controls),
        groups=tuple((prefix + name, tuple(prefix + j for j in group)) for name, group in model.groups),
        findings=tuple(map(finding, model.findings)),
    )


def _giving_up_names(model: Model, other: Model) -> Model:
    """The model with a number after each of its URDF's sensors and cameras that has the name of one of the other's."""
    changes: dict[str, Any] = {}
    extensions = {*(s for s in model.sensors if not s.active), *(c for c in model.cameras if c.is_extension)}
    for kind in ("sensors", "cameras"):
        own, taken = getattr(model, kind), {part.name for part in getattr(other, kind)}
        names = Names([*taken, *(part.name for part in own)])
        if clashing := {part for part in own if part in extensions and part.name in taken}:
            changes[kind] = [dataclasses.replace(p, name=names.new(p.name)) if p in clashing else p for p in own]
    return dataclasses.replace(model, **changes) if changes else model


def with_sensors(model: Model, wanted: bool | str | Iterable[str] | None) -> Model:
    """The model with all of its sensors active, none, or those named. For `None` it is as its file says."""
    if wanted is None:
        return model
    known = [sensor.name for sensor in model.sensors]
    names = known[: None if wanted else 0] if isinstance(wanted, bool | np.bool_) else name_list(wanted, "sensor")
    for name in names:
        if name not in known:
            raise unknown_name("sensor", name, known)
    return dataclasses.replace(
        model, sensors=tuple(dataclasses.replace(sensor, active=sensor.name in names) for sensor in model.sensors)
    )


def _refuse_clashes(model: Model, other: Model) -> None:
    shared = set(model.frame_names) & set(other.frame_names)
    for kind in ("joints", "all_loops", "tendons", "actuators", "sensors", "cameras"):
        shared |= {part.name for part in getattr(model, kind)} & {part.name for part in getattr(other, kind)}
    shared |= dict(model.groups).keys() & dict(other.groups).keys()
    if shared:
        raise ArgumentError(f'Both robots use the names {quoted(sorted(shared))}. Give a prefix, as "left_".')
