"""An object that is held at some points."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, operands, positive, real
from torsor.collision.queries.results import Contacts
from torsor.control.grasps.ferrari_canny import largest_ball
from torsor.control.grasps.friction_cones import Cones
from torsor.errors import ArgumentError, RobotPhysicsError, suggestion
from torsor.limits import MAX_GRASP_CONTACTS
from torsor.model.configurations import finite, fitted, nonnegative
from torsor.records import read_only
from torsor.simulation.state_queries import ContactForces
from torsor.spatial.vectors import across, dot, join, skew

_ROUNDING = 1e-6  # Of a cone program's result, as a share.


class Hold(NamedTuple):
    """What each contact puts on an object to balance a load."""

    forces: Array
    """(contacts, 3), in newtons."""
    torques: Array
    """(contacts, 3): about the normals, by torsional friction."""
    margins: Array
    """(contacts,): as `Grasp.slip_margins` gives them."""


class Grasp:
    """An object that is held at `points`, with `normals` into it. Each is (contacts, 3).

    Wrenches act on the object, and are `[τ, f]` about `center`, in N·m and N.
    `friction` and `torsional_friction` are one number or one for each contact. `fingers` has a label for each, and
    those that share one are a rigid pad. A squeeze is the most normal force that any one finger puts on the object.
    """

    def __init__(
        self,
        points: ArrayLike,
        normals: ArrayLike,
        *,
        friction: ArrayLike,
        torsional_friction: ArrayLike = 0.0,
        center: ArrayLike = (0.0, 0.0, 0.0),
        fingers: Iterable[Hashable] | None = None,
    ) -> None:
        shape = real(points, "points").shape
        if len(shape) != 2 or shape[1] != 3 or not 1 <= shape[0] <= MAX_GRASP_CONTACTS:
            raise ArgumentError(f"points must be from 1 to {MAX_GRASP_CONTACTS:,} rows of three, not of shape {shape}.")
        self._points = fixed(points, "points", shape).copy()
        inward = fixed(normals, "normals", shape)
        if not (lengths := np.linalg.norm(inward, axis=1, keepdims=True)).all():
            raise ArgumentError(f"The normal of contact {lengths.argmin()} is zero. It must point into the object.")
        self._normals = inward / lengths
        self._center = fixed(center, "center", (3,)).copy()
        self._friction, self._torsional = (
            nonnegative(fitted(value, name, shape[:1]), name)
            for name, value in (("friction", friction), ("torsional_friction", torsional_friction))
        )
        self._fingers = _numbered(range(shape[0]) if fingers is None else fingers, shape[0])
        sides = [self._friction[:, None] * side for side in across(self._normals)]
        self._forces = np.stack([self._normals, *sides, np.zeros(shape)], axis=-1)  # Of each contact's effort.
        self._torques = (self._torsional[:, None] * self._normals)[..., None] * np.eye(4)[3]
        # The programs are solved about the middle of the contacts, where they are best conditioned.
        self._middle = self._points.mean(axis=0)
        self._size = float(max(np.abs(self._points - self._middle).max(), self._torsional.max()) or 1.0)
        self._cones = Cones(self._wrenches(self._middle, self._size), self._fingers)
        self._measured: Array | None = None

    @staticmethod
    def from_contacts(
        contacts: Contacts,
        body: str,
        *,
        friction: ArrayLike,
        torsional_friction: ArrayLike = 0.0,
        center: ArrayLike = (0.0, 0.0, 0.0),
        margin: float = 1e-4,
    ) -> "Grasp":
        """The grasp that is made of a world's or a simulation's contacts with a body or link, within `margin`.

        Each other one is a pad.
        """
        if not isinstance(contacts, Contacts):
            raise ArgumentError(f"contacts must be those of sim.contacts(), not {type(contacts).__name__}.")
        if isinstance(contacts, ContactForces) and len(np.unique(contacts.world)) > 1:
            raise ArgumentError("These contacts are of several worlds. Give Grasp the points and normals of one.")
        is_near = contacts.distance <= fixed(margin, "margin", ())
        rows, sides = np.nonzero((contacts.bodies == str(body)) & is_near[:, None])
        if not len(rows):
            touching = set(contacts.bodies[is_near].ravel())
            advice = f" {suggestion(body, sorted(touching))}" if touching else ""
            raise ArgumentError(f'Nothing touches "{body}".{advice}')
        points = contacts.point[rows]
        normals = contacts.normal[rows] * (2 * sides - 1)[:, None]
        fingers = contacts.bodies[rows, 1 - sides]
        grasp = Grasp(
            points, normals, friction=friction, torsional_friction=torsional_friction, center=center, fingers=fingers
        )
        if isinstance(contacts, ContactForces):
            grasp._measured = contacts.force[rows] * (2 * sides - 1)[:, None]
        return grasp

    def __repr__(self) -> str:
        return f"<Grasp: {len(self._points)} contacts of {self._fingers.max() + 1} fingers>"

    @property
    def points(self) -> Array:
        """(contacts, 3): where the contacts are, in metres."""
        return read_only(self._points)

    @property
    def normals(self) -> Array:
        """(contacts, 3): the contacts' unit normals, which point into the object."""
        return read_only(self._normals)

    @property
    def forces(self) -> Array | None:
        """(contacts, 3): the forces on the object in newtons, if the contacts were a simulation's. Else `None`."""
        return None if self._measured is None else read_only(self._measured)

    @property
    def matrix(self) -> Array:
        """(6, 3·contacts): G, which takes the contacts' forces to their wrench. Gᵀ gives their velocities."""
        return read_only(np.hstack([np.vstack([skew(p - self._center), np.eye(3)]) for p in self._points]))

    @property
    def has_force_closure(self) -> bool:
        """Whether the grasp can bear any load, if it squeezes hard enough."""
        return self._cones.is_closed()

    def quality(self, *, length: float | None = None, tolerance: float = 0.01) -> float:
        """The Ferrari-Canny measure: the least wrench that breaks it if the normal forces sum to 1.

        It is 0 without closure.

        Torques are divided by `length`, which is the farthest contact's distance from `center` unless it is given.
        The result is too large by at most the share `tolerance`.
        """
        share = positive(tolerance, "tolerance")
        farthest = float(np.linalg.norm(self._points - self._center, axis=1).max()) or 1.0
        wrenches = self._wrenches(self._center, farthest if length is None else positive(length, "length"))
        return largest_ball(wrenches, share) if self.has_force_closure else 0.0

    def least_squeeze(self, load: ArrayLike) -> Array:
        """The least squeeze that holds a wrench, in newtons, or inf if none does."""
        return _each(self._least_squeeze, self._scaled(load, "load"))

    def slip_load(self, direction: ArrayLike, *, squeeze: ArrayLike, load: ArrayLike = (0, 0, 0, 0, 0, 0)) -> Array:
        """The multiple of the wrench `direction` at which it slips, on top of `load`. It is 0 if `load` is too much."""

        def most(direction: Array, load: Array, squeeze: Array) -> float:
            size = float(np.linalg.norm(direction))
            if not size:
                raise ArgumentError("direction cannot be zero.")
            if self._least_squeeze(load) > squeeze[0]:
                return 0.0
            return max(float(squeeze[0]) * self._cones.most_load(load / squeeze, direction / size) / size, 0.0)

        loads = {"direction": self._scaled(direction, "direction"), "load": self._scaled(load, "load")}
        given = {name: (value, (6,)) for name, value in loads.items()}
        return _each(most, *operands(**given, squeeze=(_squeezes(squeeze), (1,))))

    def hold(self, load: ArrayLike, *, squeeze: ArrayLike) -> Hold:
        """The forces that balance a wrench, and keep the contact that is nearest to slipping furthest from it.

        The result has each contact's `forces` and `torques`, (contacts, 3), and its `margins`, (contacts,). Raises
        `RobotPhysicsError` if a `squeeze` of so many newtons is too little.
        """

        def safest(load: Array, squeeze: Array) -> Array:
            least = self._least_squeeze(load)
            holds = least <= squeeze[0] * (1 + _ROUNDING)
            force = max(float(squeeze[0]), least * (1 + _ROUNDING))
            if not holds or (efforts := self._cones.safest(load / force, self._friction).x) is None:
                need = "no squeeze holds it" if least == np.inf else f"it needs {least:.6g} N"
                raise RobotPhysicsError(f"The load slips at a squeeze of {squeeze[0]:g} N: {need}.")
            return force * efforts

        given = operands(load=(self._scaled(load, "load"), (6,)), squeeze=(_squeezes(squeeze), (1,)))
        efforts = _each(safest, *given, shape=(len(self._points), 4))[..., None]
        forces, torques = (self._forces @ efforts)[..., 0], (self._torques @ efforts)[..., 0]
        return Hold(forces, torques, self.slip_margins(forces, torques=torques))

    def slip_margins(self, forces: ArrayLike, *, torques: ArrayLike | None = None) -> Array:
        """(contacts,): μ·fₙ − ‖fₜ‖, the newtons of friction that each has to spare under these forces on the object.

        With `torques`, it is less if a contact has a smaller share of its torsional friction to spare.
        """
        f = real(forces, "forces", self._points.shape)
        pressing = dot(f, self._normals)
        used = np.linalg.norm(f - pressing * self._normals, axis=-1)
        if torques is not None:
            twist = np.abs(dot(real(torques, "torques", self._points.shape), self._normals)[..., 0])
            used = np.maximum(used, self._friction * twist / np.where(self._torsional > 0, self._torsional, np.inf))
        margins: Array = self._friction * pressing[..., 0] - used
        return margins

    def _wrenches(self, about: Array, length: float) -> Array:
        moments = skew(self._points - about) @ self._forces + self._torques
        return np.concatenate([moments / length, self._forces], axis=1)

    def _scaled(self, wrench: Any, name: str) -> Array:
        """A wrench in the units of the cones."""
        w = finite(real(wrench, f"{name} (a torque and then a force)", (6,)), name)
        return join((w[..., :3] + np.cross(self._center - self._middle, w[..., 3:])) / self._size, w[..., 3:])

    def _least_squeeze(self, load: Array) -> float:
        size = float(np.linalg.norm(load))
        return size * max(self._cones.least_squeeze(load / size).value, 0.0) if size else 0.0


def _each(function: Callable[..., Any], *vectors: Array, shape: tuple[int, ...] = ()) -> Array:
    batch = vectors[0].shape[:-1]
    results = [function(*(vector[index] for vector in vectors)) for index in np.ndindex(batch)]
    shaped: Array = np.reshape(results, batch + shape)[()]
    return shaped


def _squeezes(value: Any) -> Array:
    numbers = finite(real(value, "squeeze"), "squeeze")
    if (numbers <= 0).any():
        raise ArgumentError(f"squeeze must be positive, not {numbers.min():g}.")
    return numbers[..., None]


def _numbered(labels: Any, count: int) -> Array:
    numbers: dict[Hashable, int] = {}
    try:
        fingers = np.array([numbers.setdefault(label, len(numbers)) for label in labels], int)
    except TypeError:
        fingers = np.zeros(0, int)
    if len(fingers) != count:
        raise ArgumentError(f"fingers must have a name or a number for each of the {count} contacts.")
    return fingers
