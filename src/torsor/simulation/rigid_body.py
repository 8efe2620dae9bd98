"""One rigid body: its response to forces, and its rotation through time."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, operands, positive, real
from torsor.compiler import identity, kernel
from torsor.compiler.trace import refuse
from torsor.dynamics import rigid_body
from torsor.dynamics.kinematics import Axes
from torsor.errors import ArgumentError, SimulationError
from torsor.inertia import MassProperties
from torsor.inertia.properties import require_possible
from torsor.limits import MAX_RECORDED_NUMBERS
from torsor.model.parts import not_negative
from torsor.simulation.step_counts import steps_to_cover
from torsor.spatial import quaternions
from torsor.spatial.rotation import check_rotation, is_local

Torque: TypeAlias = ArrayLike | Callable[[float, Array, Array], ArrayLike] | None

# Five symmetric second-order steps of these lengths make one of fourth order (Suzuki 1990).
_OUTER = 1 / (4 - 4 ** (1 / 3))
_STAGES = (_OUTER, _OUTER, 1 - 4 * _OUTER, _OUTER, _OUTER)
_MOST_ITERATIONS = 50
_SHAPES = {"moments": (3,), "R_BP": (3, 3), "R": (3, 3), "q": (4,), "q_WP": (4,), "dt": ()}


class Turning(NamedTuple):
    """A body's rotation over time, with a row for the start and for the end of each step, after any batch's axes."""

    t: Array
    """(rows,): the times, in seconds."""
    rotation: Array
    """(rows, 3, 3): from the body's axes to the world's."""
    angular_velocity: Array
    """(rows, 3): in rad/s, in the axes that were asked for."""
    angular_momentum: Array
    """(rows, 3): in kg·m²/s, always in the world's axes."""


class RigidBody:
    """A free body, or with `pivot` one that turns about that point of its own, as a top does.

    `R` is its rotation, body to world. Vectors are in the world's axes, or with `axes="local"` in the body's. Torques
    and angular momenta are about the centre of mass, or the pivot. Arguments may have leading axes.
    """

    __slots__ = ("_axes", "_mass", "_moments", "_pivoted", "_rotor")

    def __init__(self, mass_properties: MassProperties, *, pivot: ArrayLike | None = None) -> None:
        if not isinstance(mass_properties, MassProperties):
            raise ArgumentError("A RigidBody is made from a MassProperties, such as inertia.mass_properties gives.")
        require_possible(mass_properties)
        self._mass = mass_properties.mass
        self._pivoted = pivot is not None
        about = mass_properties
        if pivot is not None:
            about = MassProperties(self._mass, inertia=mass_properties.inertia_about(fixed(pivot, "pivot", (3,))))
        moments, self._axes = about.principal_axes()
        self._moments = np.where(moments > 1e-14 * moments[2], moments, 0.0)
        self._rotor = about.rotor()

    @property
    def rotor(self) -> str:
        """The body's class as a top: "asymmetric", "symmetric", "spherical", "linear", or "point"."""
        return self._rotor

    def acceleration(
        self,
        R: ArrayLike,
        angular_velocity: ArrayLike,
        *,
        force: ArrayLike = (0.0, 0.0, 0.0),
        torque: ArrayLike = (0.0, 0.0, 0.0),
        axes: Axes = "world",
    ) -> Array:
        """(6,): the angular acceleration, then that of the centre of mass, or 0 for a pivot. It adds no gravity."""
        self._check_free(force, "force")
        share = np.full(3, 1 / self._mass)
        A: Array = self._run(_acceleration, is_local(axes), R, angular_velocity, torque, force, share)
        return A

    def angular_momentum(self, R: ArrayLike, angular_velocity: ArrayLike, *, axes: Axes = "world") -> Array:
        """(3,): the angular momentum I·ω about the centre of mass or the pivot, in kg·m²/s."""
        L: Array = self._run(_momentum, is_local(axes), R, angular_velocity)
        return L

    def kinetic_energy(
        self, R: ArrayLike, angular_velocity: ArrayLike, *, velocity: ArrayLike = (0.0, 0.0, 0.0), axes: Axes = "world"
    ) -> Array:
        """The kinetic energy, in joules. `velocity` is that of a free body's centre of mass."""
        self._check_free(velocity, "velocity")
        L = self.angular_momentum(R, angular_velocity, axes=axes)
        L, w, v = operands(R=(L, (3,)), angular_velocity=(angular_velocity, (3,)), velocity=(velocity, (3,)))
        energy: Array = np.sum(L * w + self._mass * v * v, axis=-1) / 2
        return energy

    def rotate(
        self,
        R: ArrayLike,
        angular_velocity: ArrayLike,
        seconds: float,
        *,
        dt: float = 1e-3,
        torque: Torque = None,
        axes: Axes = "world",
    ) -> Turning:
        """The rotation over `seconds`, under no torque, a constant one, or `torque(t, R, angular_velocity)`.

        The state is the orientation and the angular momentum in the world, which only a torque changes. The step is
        symmetric in time and of fourth order, so the energy's error stays bounded.

        The result has `t`, `rotation`, `angular_velocity`, and `angular_momentum` in the world's axes, at each step.
        """
        local = is_local(axes)
        steady = not callable(torque)
        given = np.zeros(3) if torque is None or callable(torque) else torque
        R, omega, _ = operands(R=(R, (3, 3)), angular_velocity=(angular_velocity, (3,)), torque=(given, (3,)))
        q, L = self._run(_start, local, fixed(R, "R", R.shape), fixed(omega, "angular_velocity", omega.shape))
        t = _step_times(not_negative(seconds, "The duration"), positive(dt, "dt"), 19 * math.prod(R.shape[:-2]))
        Q, momenta = np.empty((len(t), *q.shape)), np.empty((len(t), *L.shape))
        Q[0] = q
        momenta[0] = L
        coast = functools.partial(_kernel(rigid_body.coast), self._moments)

        def pushed(time: float, q: Array, L: Array, h: float) -> Array:
            return L if torque is None else self._kick(torque, local, steady, time, q, L, h)

        for k, (time, step) in enumerate(zip(t.tolist(), np.diff(t).tolist(), strict=False), start=1):
            for h in (stage * step for stage in _STAGES):
                L = pushed(time, q, L, h / 2)
                q = coast(q, L, np.array(h))
                time = time + h
                L = pushed(time, q, L, h / 2)
            Q[k] = q
            momenta[k] = L
        Q, momenta = np.moveaxis(Q, 0, -2), np.moveaxis(momenta, 0, -2)
        rotations, velocities = self._run(_observe, local, Q, momenta)
        return Turning(t, rotations, velocities, momenta)

    def _check_free(self, value: ArrayLike, name: str) -> None:
        if self._pivoted:
            error = ArgumentError(f"A body on a pivot takes no {name}: only its turning about the pivot counts.")
            refuse(real(value, name) != 0, error)

    def _kick(self, torque: Any, local: bool, steady: bool, time: float, q: Array, L: Array, h: float) -> Array:
        """L after the torque acts for `h` at a fixed orientation: the midpoint rule, in case it depends on ω."""
        new = L
        changes = []
        for _ in range(_MOST_ITERATIONS):
            acting = torque if steady else torque(time, *self._run(_observe, local, q, (L + new) / 2))
            in_world: Array = self._run(_world_torque, local, q, acting)
            last = new
            new = L + h * in_world
            if new.shape != L.shape or not np.isfinite(new).all():
                raise SimulationError(f"At {time:.6g} s the torque is not three finite numbers for each body.")
            changes.append(np.abs(new - last).max(initial=0))
            jumps = len(changes) > 3 and math.isclose(changes[-1], changes[-3], rel_tol=1e-3)  # As dry friction does.
            if steady or jumps or changes[-1] <= 1e-14 * np.abs(new).max(initial=0):
                return new
        raise SimulationError(f"At {time:.6g} s the torque changes too fast with the angular velocity. Shorten dt.")

    def _run(self, function: Callable[..., Any], local: bool, *arrays: Any) -> Any:
        return _kernel(function, local)(self._moments, self._axes, *arrays)


def _step_times(seconds: float, dt: float, width: int) -> Array:
    """The times of even steps, the last of them cut short if need be. `width` numbers will be kept for each."""
    if seconds / dt * width > MAX_RECORDED_NUMBERS:
        raise ArgumentError(
            f"{seconds / dt:.3g} steps of {width} numbers are more than the {MAX_RECORDED_NUMBERS:,} numbers that a "
            "run may record. Simulate less time, or take longer steps."
        )
    return np.append(np.arange(steps_to_cover(seconds, dt)) * dt, seconds)


@functools.cache
def _kernel(function: Callable[..., Any], *settings: bool) -> Callable[..., Any]:
    """Every body shares it: the mass properties are among its arguments, which are known by their names."""
    shapes = {name: _SHAPES.get(name, (3,)) for name in list(inspect.signature(function).parameters)[len(settings) :]}
    key = identity(__name__, function.__module__, function.__name__, settings)
    return kernel(functools.partial(function, *settings), shapes, identity=key)


def _seen_from(local: bool, R_BP: Array, R: Array) -> Array:
    """The principal frame's rotation in the axes that the caller uses."""
    check_rotation(R, "R")
    return R_BP if local else R @ R_BP


def _acceleration(
    local: bool,
    moments: Array,
    R_BP: Array,
    R: Array,
    angular_velocity: Array,
    torque: Array,
    force: Array,
    share: Array,
) -> Array:
    P = _seen_from(local, R_BP, R)
    return np.concatenate(
        [P @ rigid_body.angular_acceleration(moments, angular_velocity @ P, torque @ P), share * force]
    )


def _momentum(local: bool, moments: Array, R_BP: Array, R: Array, angular_velocity: Array) -> Array:
    P = _seen_from(local, R_BP, R)
    L: Array = P @ (moments * (angular_velocity @ P))
    return L


def _start(local: bool, moments: Array, R_BP: Array, R: Array, angular_velocity: Array) -> tuple[Array, Array]:
    omega = angular_velocity @ _seen_from(local, R_BP, R)
    q = quaternions.from_matrix(R @ R_BP)
    rigid_body.check_none_along_rod(moments, omega)
    return q, quaternions.to_matrix(q) @ (moments * omega)


def _observe(local: bool, moments: Array, R_BP: Array, q: Array, L: Array) -> tuple[Array, Array]:
    R_WP = quaternions.to_matrix(q)
    return R_WP @ R_BP.T, (R_BP if local else R_WP) @ (rigid_body.inverse_moments(moments) * (L @ R_WP))


def _world_torque(local: bool, moments: Array, R_BP: Array, q: Array, torque: Array) -> Array:
    R_WP = quaternions.to_matrix(q)
    rigid_body.check_none_along_rod(moments, torque @ (R_BP if local else R_WP))
    return R_WP @ (torque @ R_BP) if local else torque
