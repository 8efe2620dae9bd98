"""The whole-body quadratic program. `build` is traced into its caller's kernel, and one call of DAQP solves it.

The unknowns are x = [a, loads / mass], so that all of them are accelerations:

    minimise    Σ weight·(J·a − wanted)² + small terms that keep it strictly convex
    subject to  |M·a + bias − Σ Jᵀ·load| ≤ effort, which is zero where there is no motor
                J·a + J̇·v = −rate·J·v, and the load within its cone, for a foot in stance; no load on another
                a within what keeps each joint inside its range and under its speed

A joint that is carried has a = 0, and whatever force holds it so.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from torsor import compiler
from torsor.arguments import Array
from torsor.compiler.runtime.cache import digest
from torsor.compiler.trace import refuse
from torsor.control.feet import Foot, with_soles
from torsor.control.foot_contacts import Footing, cone, footing, load_count
from torsor.control.pickling import Picklable
from torsor.dynamics.crba import mass_matrix
from torsor.dynamics.energy import spring_torque
from torsor.dynamics.passive import damping_losses
from torsor.dynamics.regrouping import regroup
from torsor.dynamics.rnea import inverse_dynamics
from torsor.errors import ArgumentError
from torsor.model.configurations import finite, fitted
from torsor.model.groups import carried, whole_group
from torsor.optimization.qp import solve_quadratic, solve_unchecked
from torsor.robot import Robot, kernels_of
from torsor.robot.robot import Names
from torsor.spatial.vectors import join, symmetric

RATE = 50.0  # In 1/s: that at which a slipping foot is brought to rest, and at which a joint may close on a limit.
_FREE = 1e30  # A bound that does not bind.
_LEAST_MOTION, _LEAST_LOAD = 1e-6, 1e-5  # The weights of the small terms.
TOLERANCE = 1e-7
_SLIPPING = 1e3  # In a fallback, the weight of a stance against the heaviest of the tasks.


class Cost(NamedTuple):
    """Σ weight·(J·a − wanted)², over the rows."""

    J: Array
    wanted: Array
    weight: Array | float


class Matrices(NamedTuple):
    """A quadratic program, as `solve_quadratic` takes it."""

    H: Array
    f: Array
    A: Array
    lower: Array
    upper: Array


class Program(Picklable):
    """The quadratic program of one robot on its feet."""

    def __init__(
        self,
        robot: Robot,
        feet: Sequence[Foot],
        friction: Any,
        ranges: Array | None = None,
        joints: Names | None = None,
    ) -> None:
        """Joints that are not among `joints` are carried. `ranges`, (2, nq), stand in for the joints' own."""
        self._carried = np.zeros(robot.nv, bool)
        if joints is not None:
            if not (group := whole_group(robot.model, joints)):
                raise ArgumentError("joints names no joint.")
            group |= set(robot.joint_names[: robot.floating])
            robot = Robot(carried(robot.model, group))
            self._carried = ~np.isin(np.arange(robot.nv), robot.v_index(group))
        if robot.loops:
            raise ArgumentError(
                f'Whole-body control needs a tree, but "{robot.name}" has the loop "{robot.loops[0].name}". '
                "Give it a model in which the joints that the loop drives are actuated. "
                "A WholeBody can also carry the loop, if its joints= leaves that out."
            )
        frictions = finite(fitted(friction, "friction", (len(feet),)), "friction")
        if (frictions <= 0).any():
            raise ArgumentError(f"friction must be positive, not {frictions.min():g}.")
        tree = self.tree = regroup(with_soles(kernels_of(robot).tree, feet))  # So that all the terms share their work.
        self.robot = robot
        self.feet = tuple(feet)
        self._cones = list(map(cone, feet, frictions))
        self.effort = np.where(tree.actuated, np.minimum(robot.limits.effort, _FREE), 0.0)
        ends = np.cumsum([tree.nv, *map(load_count, feet)]).tolist()
        self._loads = list(map(slice, ends, ends[1:]))
        self.size = ends[-1]
        self._stances = slice(tree.nv, self.size)  # Rows of A: the dynamics, these, and then the cones.
        tree.check_size("Whole-body control", 20 * self.size**2)
        self._ranges = np.stack(robot.limits[:2]) if ranges is None else ranges
        limits = [array.tolist() for array in (self._ranges, *robot.limits[2:], self._carried)]
        self.identity = digest(tree.digest, limits, frictions.tolist(), [_numbers(foot) for foot in feet])

    @cached_property
    def command(self) -> Callable[..., Any]:
        shapes = {"q": (self.tree.nq,), "v": (self.tree.nv,), "normals": (len(self.feet), 3), "x": (self.size,)}
        return compiler.kernel(self._command, shapes, identity=compiler.identity(__name__, self.identity, "command"))

    def build(
        self, q: Array, v: Array, costs: Iterable[Cost], shares: Array, normals: Array, pulls: Array | None = None
    ) -> Matrices:
        """A foot is in stance if its share is over zero, and takes of the load in about that proportion.

        `pulls`, (feet, 6), are accelerations in world axes for the feet in stance, which would otherwise have none.
        """
        nv = self.tree.nv
        mass = self.robot.mass
        footings = self._footings(q, v, normals)
        H = np.zeros_like(q, shape=(self.size, self.size))
        f = np.zeros_like(q, shape=self.size)
        H[:nv, :nv] = _LEAST_MOTION * np.eye(nv)
        for J, wanted, weight in costs:
            weighted = J.T * weight
            H[:nv, :nv] += symmetric(weighted @ J)
            f[:nv] -= weighted @ wanted

        bias = self._needed(q, v, np.zeros_like(v))
        dynamics = join(mass_matrix(self.tree, q), *(-mass * each.J.T for each in footings))
        bounds = [self._joint_bounds(q, v)]
        rows = [(dynamics, -self.effort - bias, self.effort - bias)]
        stances = []
        cones = []
        for k, (foot, loads, (axes, _, J, drift)) in enumerate(zip(self.feet, self._loads, footings, strict=True)):
            stands = shares[k] > 0
            count = len(J)
            C = self._cones[k][0]
            levers = np.ones(3) if foot.size is None else join(2 / foot.size[[1, 0, 0]], np.ones(3))
            H[loads, loads] = np.diag(_LEAST_LOAD * levers**2 / np.maximum(shares[k], 1e-4))
            most = np.where(stands, np.full(count, _FREE), 0.0)
            bounds.append((join(-most[:-1], np.zeros(1)), most))
            held = -RATE * (J @ v) - drift + (0.0 if pulls is None else axes @ pulls[k])
            rows_of_stance = join(J, np.zeros((count, self.size - nv)))
            stances.append((rows_of_stance, np.where(stands, held, -_FREE), np.where(stands, held, _FREE)))
            rows_of_cone = np.pad(C, ((0, 0), (loads.start, self.size - loads.stop)))
            cones.append((rows_of_cone, np.full(len(C), -_FREE), np.where(stands, np.zeros(len(C)), _FREE)))
        rows += stances + cones
        lower, upper = (join(*(pair[k] for pair in bounds), *(row[k + 1] for row in rows)) for k in range(2))
        refuse(
            ~np.isfinite(np.trace(H) + f.sum() + bias.sum() + lower.sum() + q.sum()),
            ArgumentError("q, v and the targets must be finite, and not so large that they overflow."),
        )
        return Matrices(H, f, np.concatenate([row[0] for row in rows]), lower, upper)

    def conflict(self, matrices: Matrices) -> tuple[str, ...]:
        """Constraints that cannot all hold."""
        owners = self.robot.model.coordinates.owners()
        actuated = self.tree.actuated
        loads = [foot.frame for foot in self.feet for _ in range(load_count(foot))]
        names = [
            f"{joint}: {'carried' if is_carried else 'range or speed limit'}"
            for joint, is_carried in zip(owners, self._carried, strict=True)
        ]
        for name, most in zip(loads, matrices.upper[len(owners) : self.size], strict=True):
            names.append(f"{name}: {'no pulling' if most else 'no load in the air'}")
        for joint, has_motor in zip(owners, actuated, strict=True):
            names.append(f"{joint}: {'effort limit' if has_motor else 'no motor'}")
        names += [f"{name}: stance" for name in loads]
        for foot, (_, kinds) in zip(self.feet, self._cones, strict=True):
            names += [f"{foot.frame}: {kind}" for kind in kinds]
        rows = solve_quadratic(*matrices, tolerance=TOLERANCE).conflict
        return tuple(dict.fromkeys(names[row] for row in rows)) or ("the solver stalled",)

    def fallback(self, q: Array, v: Array, matrices: Matrices) -> Array:
        """Gives up the joints' ranges, which their stops will keep, and then lets the feet move as little as they can.

        What is left always has an answer, since the robot can go limp and fall. Should the solver miss it, that is x.
        """
        H, f, A, lower, upper = matrices
        nv = self.tree.nv
        stances = self._stances
        lower, upper = lower.copy(), upper.copy()
        free = np.flatnonzero(~self._carried)
        lower[free] = -_FREE
        upper[free] = _FREE
        if (x := solve_unchecked(H, f, A, lower, upper, TOLERANCE)) is not None:
            return x
        low, high = lower[self.size :][stances], upper[self.size :][stances]
        J = A[stances][low == high]
        held = low[low == high]
        weight = _SLIPPING * H.diagonal().max()
        low[:] = -_FREE
        high[:] = _FREE
        x = solve_unchecked(H + weight * J.T @ J, f - weight * held @ J, A, lower, upper, TOLERANCE)
        if x is not None:
            return x
        x = np.zeros(self.size)
        x[free] = np.linalg.lstsq(A[np.ix_(free, free)], -self._needed(q, v, np.zeros(nv))[free])[0]
        return x

    def _command(self, q: Array, v: Array, normals: Array, x: Array) -> tuple[Array, Array, Array, Array]:
        """Torque, acceleration, and each foot's wrench and point. What the solver's tolerance lets by is cut off."""
        a = x[: self.tree.nv]
        wrenches, points = [np.zeros((0, 6))], [np.zeros((0, 3))]
        tau = self._needed(q, v, a)
        for loads, (axes, point, J, _) in zip(self._loads, self._footings(q, v, normals), strict=True):
            load = self.robot.mass * np.where(x[loads][-1] > TOLERANCE, x[loads], 0.0)
            tau = tau - load @ J
            wrenches.append((load @ axes)[None])
            points.append(point[None])
        effort = np.where(self._carried, 0.0, self.effort)
        return np.clip(tau, -effort, effort), a, np.concatenate(wrenches), np.concatenate(points)

    def _needed(self, q: Array, v: Array, a: Array) -> Array:
        """The joint forces that the motion needs.

        Dry friction is left out: to cancel it by the sign of a speed near zero would chatter.
        """
        tree = self.tree
        tau: Array = inverse_dynamics(tree, q, v, a) - spring_torque(tree, q) + damping_losses(tree, q, v)
        return tau

    def _footings(self, q: Array, v: Array, normals: Array) -> list[Footing]:
        lengths = np.linalg.norm(normals, axis=1, keepdims=True)
        refuse(~(np.abs(lengths - 1) < 0.01), ArgumentError("normals must be unit vectors."))
        return [footing(self.tree, q, v, foot, n) for foot, n in zip(self.feet, normals / lengths, strict=True)]

    def _joint_bounds(self, q: Array, v: Array) -> tuple[Array, Array]:
        """A joint may close on a limit as a critically damped spring would, and one past it is brought back."""
        limits = self.robot.limits
        bounds = np.full_like(q, _FREE, shape=(2, self.tree.nv))
        bounds[0] = -_FREE
        for joint in self.robot.actuated:
            places = self.robot.q_index(joint)
            rows = self.robot.v_index(joint)
            for k, ends in enumerate(self._ranges):
                for i, j in zip(places, rows, strict=False):
                    if len(places) == len(rows) and np.isfinite(ends[i]):
                        bounds[k, j] = RATE**2 * (ends[i] - q[i]) - 2 * RATE * v[j]
                    if np.isfinite(speed := limits.velocity[j]):
                        bounds[k, j] = np.clip(bounds[k, j], *(2 * RATE * (np.array([-speed, speed]) - v[j])))
        bounds[:, self._carried] = 0.0
        return bounds[0], bounds[1]


def _numbers(foot: Foot) -> object:
    return foot.frame, foot.radius, None if foot.size is None else foot.size.tolist()
