"""A robot's standard algorithms as a C source file and its header."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.compiler.backends import c
from torsor.compiler.backends.c.names import identifier, is_reserved, literal
from torsor.errors import ArgumentError, ModelError, RobotPhysicsError, unknown_name
from torsor.formats.output import check_output, whole_file
from torsor.names import unused
from torsor.robot.robot import Robot


class Algorithm(NamedTuple):
    """A method of `Robot`."""

    arguments: tuple[str, ...]
    results: tuple[str, ...]
    about: str
    is_standard: bool = True
    has_frame: bool = False


_Q, _QV = ("q",), ("q", "v")
ALGORITHMS = {
    "integrate": Algorithm(("q0", "dq"), ("q1",), "Where the velocity dq leads from q0 in a unit of time."),
    "difference": Algorithm(("q0", "q1"), ("dq",), "The velocity that leads from q0 to q1 in a unit of time."),
    "inverse_dynamics": Algorithm((*_QV, "a"), ("tau",), "The joint forces that give a. No damping or friction."),
    "forward_dynamics": Algorithm((*_QV, "tau"), ("a",), "The acceleration that tau gives. No damping or friction."),
    "gravity_torque": Algorithm(_Q, ("tau",), "The joint forces that hold the robot still."),
    "mass_matrix": Algorithm(_Q, ("M",), "The mass matrix, with armature."),
    "pose": Algorithm(_Q, ("X",), "The pose in the world of the frame", has_frame=True),
    "jacobian": Algorithm(_Q, ("J",), "The matrix that takes v to the velocity of the frame", has_frame=True),
    "jacobian_dot": Algorithm(_QV, ("J_dot",), "The rate of the Jacobian of the frame", False, True),
    "passive_torque": Algorithm(_QV, ("tau",), "Springs, damping and dry friction, in a steady motion.", False),
    "inverse_mass_matrix": Algorithm(_Q, ("M_inverse",), "The inverse of the mass matrix.", False),
    "coriolis_matrix": Algorithm(_QV, ("C",), "The matrix that takes v to the bias without gravity.", False),
    "center_of_mass": Algorithm(_Q, ("p",), "The centre of mass in the world.", False),
    "centroidal_matrix": Algorithm(_Q, ("A",), "The matrix that takes v to the momentum about the centre.", False),
    "inverse_dynamics_derivatives": Algorithm((*_QV, "a"), ("dq", "dv", "da"), "dq is along integrate.", False),
    "forward_dynamics_derivatives": Algorithm((*_QV, "tau"), ("dq", "dv", "dtau"), "dq is along integrate.", False),
}
_CONVENTIONS = (
    "SI units and radians. Quaternions are w x y z, and poses are 4x4 matrices from the frame to the world. Spatial "
    "vectors are angular first, at the frame's origin, in the world's axes. A floating joint's v is in its link's axes."
)


class Exported(NamedTuple):
    header: Path
    source: Path
    functions: list[c.Function]


def export(
    robot: Robot,
    folder: str | os.PathLike[str],
    *,
    algorithms: Iterable[str] = (),
    frames: Sequence[str] = (),
    prefix: str | None = None,
    dtype: Any = np.float64,
    inputs: Sequence[str] = (),
    progress: Callable[[float], None] = lambda done: None,
) -> Exported:
    """Writes PREFIX.h and PREFIX.c. By default, the standard algorithms, for the frames at the tree's ends."""
    if not robot.nv:
        raise ArgumentError("The robot has no joint that moves, and so nothing to export. Try it with a floating base.")
    name = identifier(prefix or robot.name, "robot")
    name = f"robot_{name}" if is_reserved(f"{name.upper()}_NQ") else name
    if prefix not in (None, name):
        raise ArgumentError(f'The prefix must be a name that C leaves free, such as "{name}".')
    header, source = Path(folder, f"{name}.h"), Path(folder, f"{name}.c")
    chosen = list(_chosen(robot, algorithms, frames))
    functions: dict[c.Function, str] = {}
    for query, frame in chosen:
        wanted = f"{name}_{query}" + ("" if frame is None else f"_{identifier(frame, 'frame')}")
        try:
            function, about = _function(robot, query, frame, unused(wanted, {f.name for f in functions}), dtype)
        except (ModelError, RobotPhysicsError) as error:
            raise type(error)(f"{query} cannot be exported, but --only chooses others. {error}") from None
        functions[function] = about
        progress(len(functions) / len(chosen))

    declarations, definitions = _data(robot, name, next(iter(functions)).type)
    texts = {
        header: c.header_file(f"{name.upper()}_TORSOR_H", _notes(robot), declarations, functions),
        source: c.source_file(list(functions), header=header.name, data=definitions),
    }
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ArgumentError(f"{folder} cannot be made a folder: {error.strerror}.") from None
    for path in texts:
        check_output(str(path), inputs)
    with whole_file(str(header)) as first, whole_file(str(source)) as second:
        first.write(texts[header])
        second.write(texts[source])
    return Exported(header, source, list(functions))


def _chosen(robot: Robot, algorithms: Iterable[str], frames: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    if unknown := [frame for frame in frames if frame not in robot.frame_names]:
        raise unknown_name("frame", unknown[0], robot.frame_names)
    for query in dict.fromkeys(algorithms) or [query for query, each in ALGORITHMS.items() if each.is_standard]:
        if query not in ALGORITHMS:
            raise unknown_name("algorithm", query, ALGORITHMS)
        for frame in dict.fromkeys(frames or _ends(robot)) if ALGORITHMS[query].has_frame else [None]:
            yield query, frame


def _ends(robot: Robot) -> list[str]:
    """The links that carry no other, on the last moving link of each limb."""
    limbs: dict[str | None, str | None] = {}  # The last moving joint above each link.
    for joint in robot.model.joints:
        limbs[joint.child] = joint.name if joint.nv else limbs.get(joint.parent)
    parents = {joint.parent for joint in robot.model.joints}
    inner = {None, *(limbs.get(joint.parent) for joint in robot.model.joints if joint.nv)}
    return [link for link in robot.link_names if link not in parents and limbs.get(link) not in inner]


def _function(robot: Robot, query: str, frame: str | None, name: str, dtype: Any) -> tuple[c.Function, str]:
    algorithm = ALGORITHMS[query]
    method = getattr(robot, query)
    shapes = {x: (robot.nq if x in ("q", "q0", "q1") else robot.nv,) for x in algorithm.arguments}
    if frame is None:
        return c.Function.of(method, name, shapes, dtype, algorithm.results), algorithm.about
    function = c.Function.of(lambda *arrays: method(*arrays, frame), name, shapes, dtype, algorithm.results)
    return function, f"{algorithm.about} {literal(frame)}."


def _notes(robot: Robot) -> Iterator[str]:
    gravity = ", ".join(f"{g:g}" for g in robot.gravity)
    yield from (f"The robot {literal(robot.name)}, under the gravity ({gravity}).", _CONVENTIONS)
    for title, velocities in (("The order of q:", False), ("The order of v, a and tau:", True)):
        yield from ("", title)
        yield from (f"{k:4} {literal(x)}" for k, x in enumerate(robot.model.coordinates.labels(velocities=velocities)))


def _data(robot: Robot, name: str, number: str) -> tuple[str, str]:
    """The declarations and the definitions of its sizes, names and limits."""
    nq, nv = f"{name.upper()}_NQ", f"{name.upper()}_NV"
    labels = robot.model.coordinates.labels

    def numbers(values: Array) -> list[str]:
        return [c.constant(x, number) for x in values]

    lower, upper, velocity, effort = robot.limits
    tables = {
        f"const char *const {name}_q_names[{nq}]": list(map(literal, labels(velocities=False))),
        f"const char *const {name}_v_names[{nv}]": list(map(literal, labels(velocities=True))),
        f"const {number} {name}_neutral[{nq}]": numbers(robot.neutral()),
        f"const {number} {name}_lower_limits[{nq}]": numbers(lower),
        f"const {number} {name}_upper_limits[{nq}]": numbers(upper),
        f"const {number} {name}_velocity_limits[{nv}]": numbers(velocity),
        f"const {number} {name}_effort_limits[{nv}]": numbers(effort),
    }
    declarations = [f"#define {nq} {robot.nq}", f"#define {nv} {robot.nv}", "", *(f"extern {x};" for x in tables)]
    return "\n".join(declarations), "\n".join(f"{x} = {{{', '.join(items)}}};" for x, items in tables.items())
