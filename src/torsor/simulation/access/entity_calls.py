"""The builtins through which a handle reads and writes its robot or body."""

import contextlib
import functools
from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from torsor.arguments import Array, Shape
from torsor.compiler import CompiledKernel, identity, loop_entry
from torsor.compiler.lang.memory import table
from torsor.simulation.access import loops
from torsor.simulation.access.loops import Assignment, ConversionKernel, EntityView, FloatingJoint, Rules
from torsor.simulation.build import stepping_tree
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.world_arrays import WorldArrays

_NUMBERS = frozenset((float, int, np.float64))


class Readers(dict[str, Callable[[], Array]]):
    """`readers[name]()` is a read-only copy of "q", "v", "applied" or a command. Each is made when first asked for."""

    def __init__(self, states: WorldArrays, entity: EntityLayout, batch: Shape) -> None:
        self._states = states
        self._entity = entity
        self._batch = batch

    def __missing__(self, name: str) -> Callable[[], Array]:
        entity = self._entity
        view = entity_view(self._states, entity)
        is_driven = entity.tree_kernels.is_driven
        if name in ("q", "v") or (name == "target" and not is_driven):
            width = entity.nv if name == "v" else entity.nq
            reader = loop_entry(loops.read_state, view, name != "v", result=(*self._batch, width))
        elif name == "applied" or is_driven:
            place = entity.v if name == "applied" else entity.command(name)
            shape = (*self._batch, place.stop - place.start)
            reader = loop_entry(
                loops.read_triples, view, name != "applied", place.start // 3, name == "target", result=shape
            )
        else:
            reader = functools.partial(_zeros, (*self._batch, 0 if name == "control" else entity.nv))
        return self.setdefault(name, reader)


class Writers(dict[str, Callable[[Any, bool], int | None]]):
    """`writers[name](numbers, is_checked)` assigns "q", "v" or a command, and gives an `Outcome`.

    It gives `None` unless the numbers are a float64 array of one row, or of one for each world, and the entity has such
    an attribute. Numbers that Python has not checked are written only if they are plainly right.
    """

    def __init__(self, states: WorldArrays, entity: EntityLayout, batch: Shape) -> None:
        self._states = states
        self._entity = entity
        self._rows = batch[0] if batch else 0
        self._indices: dict[str, dict[str, int]] = {}

    def converted(self, name: str, value: Any, present: Callable[[], Array]) -> Array | None:
        """An array, a number, or a list or a dict of numbers, as a writer takes it. This checks nothing."""
        kind = type(value)
        with contextlib.suppress(KeyError, OverflowError):
            if kind is np.ndarray:
                return np.asarray(value, float, "C") if value.dtype.kind in "fi" else None
            if kind in _NUMBERS:
                return np.full(present().shape[-1], float(value))
            if kind in (list, tuple) and _NUMBERS.issuperset(map(type, value)):
                return np.array(value, float)
            if kind is dict and _NUMBERS.issuperset(map(type, value.values())):
                if name not in self._indices:
                    self._indices[name] = _indices(self._entity, name)
                numbers = present().copy()
                for key, number in value.items():
                    numbers[..., self._indices[name][key]] = number
                return numbers
        return None

    def __missing__(self, name: str) -> Callable[[Any, bool], int | None]:
        entity = self._entity
        rules = _rules(entity, name)
        if rules is None or not rules["width"]:
            return self.setdefault(name, _decline)
        view = entity_view(self._states, entity)
        entry = functools.partial(loop_entry, given=(int(rules["width"]),), rows=self._rows)
        if name in ("q", "v"):
            writer = entry(loops.write_state, view, _assignment(self._states, entity, is_position=name == "q"), rules)
        else:
            writer = entry(loops.write_command, view, entity.command(name).start // 3, name == "target", rules)
        return self.setdefault(name, writer)


def entity_view(states: WorldArrays, entity: EntityLayout) -> EntityView:
    return EntityView(
        model=states.layout.sim_model,
        states=states.rows,
        mechanism=entity.spans["mechanism"].start,
        first_q=entity.spans["q"].start,
        first_triple=entity.spans["triples"].start,
        floating=table(FloatingJoint, entity.floating),
        center=entity.center,
        outward=_conversion(is_outward=True) if entity.floating else None,
        q=np.zeros(entity.nq),
        v=np.zeros(entity.nv),
        is_aimed=states.is_aimed,
    )


def _assignment(states: WorldArrays, entity: EntityLayout, *, is_position: bool) -> Assignment:
    sensors = [k for k, sensor in enumerate(states.layout.sensors.values()) if sensor.thing == entity.name]
    return Assignment(
        is_position=is_position,
        inward=_conversion(is_outward=False) if entity.floating else None,
        sensors=np.array(sensors, np.int64),
        is_assigned=states.is_assigned,
        restarts=states.restarts,
    )


def _rules(entity: EntityLayout, name: str) -> Rules | None:
    """What `checked_positions` and `checked_command` ask of an attribute, if the entity stores it."""

    def rules(width: int, zeros: Any = (), quaternions: Sequence[int] = ()) -> Rules:
        return Rules(width=width, zeros=np.array(zeros, np.int64), quaternions=np.array(quaternions, np.int64))

    if name == "q":
        return rules(entity.nq, quaternions=[3] if entity.is_body else _quaternions(entity, entity.robot.joint_names))
    if name == "v":
        return rules(entity.nv)
    if not entity.tree_kernels.is_driven:
        return None
    if name == "target":
        return rules(entity.nq, quaternions=_quaternions(entity, entity.robot.actuated))
    if name == "control":
        return rules(len(entity.robot.actuator_names))
    return rules(entity.nv, zeros=np.flatnonzero(~entity.tree_kernels.tree.actuated) if name == "torque" else ())


def _indices(entity: EntityLayout, name: str) -> dict[str, int]:
    """The place in an attribute of each actuator, or of each joint that has one number."""
    if entity.is_body:
        return {}
    if name == "control":
        return {actuator: k for k, actuator in enumerate(entity.robot.actuator_names)}
    coordinates = entity.robot.model.coordinates
    places = {joint.name: coordinates.places[joint.name] for joint in coordinates.joints.values() if joint.nq == 1}
    return {joint: (place.q if name in ("q", "target") else place.v).start for joint, place in places.items()}


def _quaternions(entity: EntityLayout, among: Container[str]) -> list[int]:
    coordinates = entity.robot.model.coordinates
    turning = (joint.name for joint in coordinates.joints.values() if joint.nq > joint.nv and joint.name in among)
    return [coordinates.places[name].q.stop - 4 for name in turning]


@functools.cache
def _conversion(*, is_outward: bool) -> CompiledKernel:
    def convert(q: Array, v: Array, center: Array) -> dict[str, Array]:
        new_q, new_v = stepping_tree.conversion(is_outward=is_outward)(q, v, center)
        return {"new_q": new_q, "new_v": new_v}

    return CompiledKernel(ConversionKernel, convert, identity(__name__, is_outward), nq=7, nv=6)


def _zeros(shape: Shape) -> Array:
    zeros = np.zeros(shape)
    zeros.flags.writeable = False
    return zeros


def _decline(numbers: Any, is_checked: bool) -> None:
    return None
