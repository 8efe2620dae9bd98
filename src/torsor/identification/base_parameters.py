"""The torques as a linear function of what is unknown, cut down to the base parameters (Gautier 1991)."""

import copy
from collections.abc import Sequence

import numpy as np
from scipy.linalg import qr, solve_triangular

from torsor.arguments import Array
from torsor.dynamics.energy import reflected
from torsor.dynamics.passive import stribeck
from torsor.errors import ArgumentError, unknown_name
from torsor.identification.samples import Samples
from torsor.identification.torques import TENDON_TERMS, logged_torques, tendon_columns, tendon_gears
from torsor.inertia import MassProperties
from torsor.limits import MAX_FITTED_PARAMETERS
from torsor.robot import Robot, kernels_of
from torsor.robot.motor_sizing import drive_loads
from torsor.robot.robot import require_robot

TERMS = ("armature", "damping", "friction", "offset")  # Of each entry of `v`.
LAW_TERMS = ("load_friction", "stiction")  # Likewise, for friction that is not Coulomb's.
_DEPENDENT = 1e-7  # What is left of a column of length 1 beyond the others, if it is a sum of them.
_NUMBERS_AT_A_TIME = 2**21


class Regression:
    """τ = the robot's own torques + `columns` @ `regrouping` @ Δ.

    Δ is the change in ten inertial parameters for each of `links`, and then in nv numbers for each of `terms`.
    Last come the `motor_terms` of each of `motors`, which are tendons. `kinds` says what each entry is.
    """

    def __init__(
        self, robot: Robot, *, links: bool, terms: Sequence[str], payload: str | None, motors: Sequence[str] = ()
    ) -> None:
        check_robot(robot)
        self.robot = self.carrying = robot
        self.terms = tuple(terms)
        self.payload = None
        self.links = _moved_links(robot) if links else []
        if payload is not None:
            if not isinstance(payload, str) or payload not in robot.frame_names:
                raise unknown_name("frame", payload, robot.frame_names)
            self.carrying = robot.attach(MassProperties(1.0), payload)
            (self.payload,) = set(self.carrying.link_names) - set(robot.link_names)
            if self.payload not in _moved_links(self.carrying):
                raise ArgumentError(f'No joint moves "{payload}", so no torque shows a payload there.')
            self.links.append(self.payload)
        self.motors = {name: gears for name, gears in tendon_gears(robot).items() if name in motors}
        self.motor_terms = tuple(term for term in self.terms if term in TENDON_TERMS)
        of_joints = [term for term in self.terms for _ in range(robot.nv)]
        self.kinds = np.array(["link"] * 10 * len(self.links) + of_joints + [*self.motor_terms] * len(self.motors))
        self.size = len(self.kinds)
        self._of_load = np.zeros(self.size)
        if not 0 < self.size <= MAX_FITTED_PARAMETERS:
            raise ArgumentError(
                f"There are {self.size:,} parameters to fit, and it takes from 1 to {MAX_FITTED_PARAMETERS:,}. "
                + ("Fit a limb at a time, with the rest locked." if self.size else "Name some in parameters.")
            )
        self.block = max(_NUMBERS_AT_A_TIME // (robot.nv * self.size), 1)  # Rows that are worked on at once.
        self.base, self.regrouping = self._base_parameters()

    def columns(self, q: Array, v: Array, a: Array) -> Array:
        """(rows, nv, base parameters)."""
        return np.take(self.all_columns(q, v, a), self.base, axis=-1)

    def loaded(self, change: Array) -> "Regression":
        """Friction that grows with the load is linear only once that is known. Here it is the load after this Δ."""
        new = copy.copy(self)
        new._of_load = np.where(np.isin(self.kinds, ("link", "armature")), change, 0.0)
        return new

    def equations(self, log: Samples) -> tuple[Array, Array]:
        """The columns, and what the robot as it is leaves unexplained."""
        Y = self.all_columns(log.q, log.v, log.a)
        more = Y @ self._of_load if self._of_load.any() else 0.0
        own = logged_torques(self.robot, log.q, log.v, log.a, more)
        return np.take(Y, self.base, axis=-1), log.tau - own

    def all_columns(self, q: Array, v: Array, a: Array) -> Array:
        """(rows, nv, size)."""
        nv = self.robot.nv
        start = 10 * len(self.links)
        Y = np.zeros((len(q), nv, self.size))
        own = np.arange(nv)
        if self.links:
            Y[..., :start] = self.carrying.regressor(q, v, a, links=self.links)
        factors: dict[str, Array | float] = {"armature": a, "damping": v, "friction": np.sign(v), "offset": 1.0}
        if "stiction" in self.terms:
            factors["stiction"] = stribeck(v, reflected(kernels_of(self.robot).tree, "stribeck_velocity"))
        places = {term: start + k * nv + own for k, term in enumerate(self.terms)}
        for term in places.keys() & factors.keys():
            Y[:, own, places[term]] = factors[term]
        columns = (tendon_columns(gears, v, a)[term] for gears in self.motors.values() for term in self.motor_terms)
        for k, column in enumerate(columns, start + nv * len(self.terms)):
            Y[..., k] = column
        if "load_friction" in self.terms:
            loads = drive_loads(self.robot, q, v, a) + Y @ self._of_load
            Y[:, own, places["load_friction"]] = np.abs(loads) * np.sign(v)
        return Y

    def _base_parameters(self) -> tuple[Array, Array]:
        """Columns that no motion makes dependent, by QR with pivoting at random states, and the rest in their terms."""
        robot = self.robot
        rng = np.random.default_rng(0)
        rows = 60 + 3 * self.size // robot.nv
        q = robot.integrate(robot.neutral(), rng.normal(size=(rows, robot.nv)))
        v, a = rng.normal(size=(2, rows, robot.nv))
        if "stiction" in self.terms:  # It shows only at low speeds.
            v[::3] *= reflected(kernels_of(robot).tree, "stribeck_velocity")
        Y = self.all_columns(q, v, a).reshape(-1, self.size)
        lengths = np.linalg.norm(Y, axis=0)
        lengths = np.where(lengths > _DEPENDENT * lengths.max(), lengths, 1e3 * lengths.max())  # Those are rounding.
        R, order = qr(Y / lengths, mode="r", pivoting=True)
        rank = int(np.sum(np.abs(np.diagonal(R)) > _DEPENDENT))
        K = np.zeros((rank, self.size))
        K[:, order] = solve_triangular(R[:rank, :rank], R[:rank])
        return order[:rank], K * lengths / lengths[order[:rank], None]


def check_robot(robot: Robot) -> None:
    require_robot(robot)
    if any(joint.type == "floating" for joint in robot.model.joints):
        raise ArgumentError(
            "The torques of a floating robot depend on contacts that a log lacks. Record it on a stand, and load it "
            "with floating=False; or fit through the simulator, with calibrate."
        )
    if robot.loops:
        raise ArgumentError("The regressor is a tree's, and this robot has loops. Fit it with calibrate.")
    if not _moved_links(robot):
        raise ArgumentError(f'No joint of "{robot.name}" moves any mass. Give its links rough ones to start from.')


def _moved_links(robot: Robot) -> list[str]:
    """The links that have mass. One that has none is only a frame, and stays so."""
    moved: set[str] = set()
    for joint in robot.model.joints:
        if joint.nv or joint.parent in moved:
            moved.add(joint.child)
    return [link.name for link in robot.model.links if link.name in moved and link.mass > 0]
