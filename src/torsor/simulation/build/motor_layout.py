"""Lays out the robots' own actuators and tendons: their constants, their first gains and their moment arms."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.collision.arrangement import Arrangement
from torsor.compiler import CompiledKernel, Int32, identity, zeros
from torsor.compiler.lang.memory import table
from torsor.dynamics.transmissions import Line, curvature, is_linear, transmission, velocities_of
from torsor.model import Actuator, Model, Tendon
from torsor.model.scene import PlacedRobot
from torsor.model.sensors import Touched
from torsor.simulation.build.collider_sets import ColliderSets
from torsor.simulation.build.entity_layout import EntityLayout, passive_lines
from torsor.simulation.build.tree_kernels import padded
from torsor.simulation.engine.kernels import TransmissionKernel
from torsor.simulation.engine.sim_model import MOTOR_ROWS, Adhesion, Motors, SimModel
from torsor.simulation.engine.state import Gains
from torsor.solver.rows import JacobianBlock

Group = tuple[Sequence[Line], list[int]]  # Up to three lines, and the mechanism's triples that they pull on.

_STUCK = 1e15  # In N·s/m. Dry friction is a damper whose force is bounded, and with this one nothing creeps.


class MotorLayout:
    """Fills in a `SimModel`'s motors. `gains` are the first state's, and `gears` the first of each workspace.

    `switches` has the triple and the component of each tendon that is an equality, by the scene's name for it.
    """

    def __init__(self, sim_model: SimModel, movers: Sequence[EntityLayout], count: int) -> None:
        self._motors = motors = sim_model["motors"] = zeros(Motors, count)
        self.gains = zeros(Gains, count)
        self._blocks = list[Any]()
        self._kernels = list[CompiledKernel]()
        self.switches: dict[str, tuple[int, int]] = {}
        motors["shortest"] = motors["least_activation"] = -np.inf
        motors["longest"] = motors["most_activation"] = np.inf
        for entity, row in zip(movers, sim_model["mechanisms"], strict=True):
            if entity.spans["motors"].start < entity.spans["tendons"].stop:
                self._add(entity, row)
        self.gears = table(JacobianBlock, self._blocks)

    def _add(self, entity: EntityLayout, row: Any) -> None:
        model, tree = entity.robot.model, entity.tree_kernels.tree
        kinds: tuple[Sequence[Line], ...] = model.actuators, passive_lines(model)
        triples = [lines[k : k + 3] for lines in kinds for k in range(0, len(lines), 3)]
        moved = {line: velocities_of(model, tree, line) for lines in kinds for line in lines}
        users = Counter(k for actuator in model.actuators for k in moved[actuator])
        groups = [(lines, sorted({k // 3 for line in lines for k in moved[line]})) for lines in triples]
        first = len(self._blocks)
        for g, (lines, columns) in enumerate(groups, entity.spans["motors"].start):
            J = np.zeros((3 * entity.tree_kernels.triples, 3))
            for component, line in enumerate(lines):
                numbers, gains = _numbers(line)
                if is_linear(model, line):
                    numbers["offset"], J[: tree.nv, component] = transmission(model, tree, line, np.zeros(tree.nq))
                    if [users[k] for k in moved[line]] == [1]:
                        numbers["sole_gear"] = np.abs(J[:, component]).sum()
                else:
                    J[list(moved[line]), component] = 1.0
                for records, values in ((self._motors, numbers), (self.gains, gains)):
                    for name, value in values.items():
                        records[name][g, component] = value
            self._motors["blocks"][g] = len(self._blocks), len(self._blocks) + len(columns)
            self._blocks += [(entity.spans["triples"].start + k, J[3 * k : 3 * k + 3]) for k in columns]
        for k, line in enumerate(kinds[1], 3 * entity.spans["tendons"].start):
            if isinstance(line, Tendon) and line.is_equality:
                self.switches[entity.scoped(line.name)] = divmod(k, 3)
        row["most_blocks"] += MOTOR_ROWS * (len(self._blocks) - first)
        if not all(is_linear(model, line) for line in moved):
            self._kernels.append(_kernel(entity, groups))
            row["transmission"] = self._kernels[-1].address


def lay_out_adhesions(sim_model: SimModel, entities: Mapping[str, EntityLayout], arrangement: Arrangement) -> None:
    colliders = ColliderSets(entities, arrangement)
    is_inert = arrangement.colliders["all"]["filter"]["is_inert"]
    rows, adherents = list[Any](), list[int]()
    for entity in entities.values():
        if not (entity.nv and isinstance(robot := entity.thing, PlacedRobot)):
            continue
        outside = dict(robot.adherents)
        for k, actuator in enumerate(robot.model.actuators, 3 * entity.spans["motors"].start):
            if actuator.adhesion:
                own = colliders.of(outside.get(actuator.name) or [Touched(entity.scoped(actuator.adhesion))])
                rows.append((entity.spans["mechanism"].start, *divmod(k, 3), len(adherents), is_inert[own].any()))
                adherents += own.tolist()
    sim_model["adhesions"], sim_model["adherents"] = table(Adhesion, rows), table(Int32, adherents)


def _numbers(line: Line) -> tuple[dict[str, Any], dict[str, float]]:
    """A line's numbers, by their names in `Motors` and in `Gains`."""
    if isinstance(line, Actuator):
        kp, kd = 0.0 - line.bias[1:]
        pairs = {
            ("least_control", "most_control"): line.control_range,
            ("least_activation", "most_activation"): line.activation_range,
            ("low", "high"): line.force_range,
            ("length_slope", "rate_slope"): line.gain_slopes,
        }
        numbers = {"bias": line.bias[0], "is_position": kp > 0, "is_velocity": kp <= 0 < kd}
        numbers |= {name: x for names, ends in pairs.items() for name, x in zip(names, ends, strict=True)}
        gain = line.gain / (kp if kp > 0 else kd if kd > 0 else 1.0)
        gains = {"gain": gain, "kp": kp, "kd": kd, "lag": line.lag, "delay": line.delay}
        return numbers | {"integrates": line.integrates, "period": line.period}, gains
    if isinstance(line, Tendon):
        ends = zip(
            ("shortest", "longest", "shortest_rest", "longest_rest"),
            (*line.length_range, *line.rest_length),
            strict=True,
        )
        if line.friction:
            return {"low": -line.friction, "high": line.friction}, {"kd": _STUCK}
        return dict(ends) | {"low": -np.inf, "high": np.inf, "armature": line.armature}, {
            "kp": line.stiffness,
            "kd": line.damping,
            "gain": not line.active,
        }
    return {"longest": line.max_angle}, {}


def route_of(model: Model, line: Line) -> Any:
    """All that a line's length depends on besides the tree, as text that is exact."""
    if isinstance(line, Actuator):
        tendons = [route_of(model, tendon) for tendon in model.tendons if tendon.name == line.tendon]
        gears = {joint: np.ravel(gear).tolist() for joint, gear in line.gears.items()}
        return gears, tendons, line.frame, line.reference, np.ravel(line.gear).tolist()
    if isinstance(line, Tendon):
        return dict(line.gears), line.branches, line.offset, bool(np.isfinite(line.length_range).any())
    return line.name, line.max_angle


def _kernel(entity: EntityLayout, groups: list[Group]) -> CompiledKernel:
    model = entity.robot.model
    tree = entity.tree_kernels.tree

    def find(q: Array, v: Array) -> dict[str, Array]:
        lengths, curvatures = (np.zeros_like(q, shape=(len(groups), 3)) for _ in range(2))
        blocks = [np.zeros((0, 3, 3))]
        for g, (lines, columns) in enumerate(groups):
            J = np.zeros_like(q, shape=(3, v.size))
            for k, line in enumerate(lines):
                lengths[g, k], moments = transmission(model, tree, line, q)
                J[k] = padded(moments, v.size)
                if not isinstance(line, Actuator) and (
                    not isinstance(line, Tendon) or np.isfinite(line.length_range).any()
                ):
                    curvatures[g, k] = curvature(model, tree, line, q, v.ravel()[: tree.nv])
            blocks += [J[:, 3 * k : 3 * k + 3].T[None] for k in columns]
        return {"lengths": lengths, "curvatures": curvatures, "moments": np.concatenate(blocks)}

    key = identity(__name__, tree.digest, [[route_of(model, line) for line in lines] for lines, _ in groups])
    sizes = {"motors": len(groups), "blocks": sum(len(columns) for _, columns in groups)}
    return CompiledKernel(TransmissionKernel, find, key, nq=tree.nq, triples=entity.tree_kernels.triples, **sizes)
