"""The object that users hold: a model with its compiled kernels."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, random_source
from torsor.compiler.trace import is_traced
from torsor.dynamics.aba import forward_dynamics, inverse_mass_matrix
from torsor.dynamics.configurations import difference, integrate, random_configurations
from torsor.dynamics.coriolis import coriolis_matrix
from torsor.dynamics.crba import center_of_mass, center_of_mass_jacobian, centroidal_matrix, mass_matrix
from torsor.dynamics.derivatives import forward_dynamics_derivatives, inverse_dynamics_derivatives
from torsor.dynamics.energy import kinetic_energy, passive_torque, potential_energy
from torsor.dynamics.jacobians import frame_jacobian_rates, frame_jacobians
from torsor.dynamics.kinematic_derivatives import centroidal_derivatives, pose_derivatives, velocity_derivatives
from torsor.dynamics.kinematics import Axes, frame_accelerations, frame_poses, frame_velocities, link_poses
from torsor.dynamics.manipulability import Part, manipulability
from torsor.dynamics.regressor import regressor
from torsor.dynamics.rnea import gravity_torque, inverse_dynamics, reaction_wrenches
from torsor.errors import ArgumentError, unknown_name
from torsor.findings import Report
from torsor.formats import srdf
from torsor.inertia import MassProperties
from torsor.model import Coupling, Link, Loop, Model, checks, edits, groups, parameters
from torsor.model.coordinates import name_list
from torsor.model.parameters import Parameters
from torsor.records import read_only
from torsor.robot import assembly
from torsor.robot.kernels import Kernels
from torsor.robot.results import Limits, Manipulability
from torsor.spatial.inertias import spatial_inertia, to_parameters

Names: TypeAlias = str | Iterable[str]
Wrenches: TypeAlias = Mapping[str, ArrayLike]


class Robot:
    """A robot's kinematics and dynamics. Get one from `torsor.load` or `torsor.RobotBuilder`.

    It never changes, may be used from many threads, and pickles. Each query is compiled when it is first called, and
    returns a fresh array. Shapes below are those for one state: every array may have leading axes, which broadcast.
    A list of frames in place of one adds an axis after those.

    Spatial vectors are angular first and taken at the frame's origin, in the world's axes or, with `axes="local"`,
    in the frame's own. The signs are those of M·a + bias = τ + Σ Jᵀw.
    """

    __slots__ = ("__weakref__", "_by_frame", "_freedom", "_kernels", "_limits", "_model", "_parameters", "_report")

    def __init__(self, model: Model) -> None:
        if not isinstance(model, Model):
            raise ArgumentError("Make a robot with torsor.load(path) or with torsor.RobotBuilder.")
        self._model = model
        self._kernels = Kernels(model, closed=True)
        self._by_frame = self._kernels.by_frame
        self._limits: Limits | None = None
        self._parameters: Parameters | None = None
        self._report: Report | None = None
        self._freedom: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._model,)

    def __repr__(self) -> str:
        base = "floating" if self.floating else "fixed"
        return f"<Robot {self.name!r}: {base} base, nq={self.nq}, nv={self.nv}, {self.mass:.4g} kg>"

    # The description

    @property
    def model(self) -> Model:
        """The immutable description: `.links`, `.joints` and `.frames`, from the root down.

        It also has `.loops` and `.actuators`. All have the fields that a `RobotBuilder` takes. Each of a link's
        `.visuals` and `.collisions` has a `.shape`, a `.pose` and a `.color`.
        """
        return self._model

    @property
    def name(self) -> str:
        return self._model.name

    @property
    def report(self) -> Report:
        """The findings: what loading ignored, defaulted or mended, and what is doubtful in the robot now."""
        if self._report is None:
            self._report = checks.report(self._model)
        return self._report

    @property
    def nq(self) -> int:
        """The length of a position `q`."""
        return self._model.coordinates.nq

    @property
    def nv(self) -> int:
        """The length of `v`, `a` and `tau`. Loops leave fewer `degrees_of_freedom`."""
        return self._model.coordinates.nv

    @property
    def mass(self) -> float:
        """The mass of all the links, welded ones too, in kg."""
        masses = [link.mass for link in self._model.links]
        return sum(masses) if is_traced(masses) else math.fsum(masses)

    @property
    def gravity(self) -> Array:
        """(3,), in m/s² in the world's axes."""
        return read_only(self._model.gravity)

    @property
    def floating(self) -> bool:
        """Whether the base is free. If so, `q[:7]` and `v[:6]` are the base's."""
        return self._model.floating_joint is not None

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The joints that have coordinates, in the order of those."""
        return tuple(self._model.coordinates.joints)

    @property
    def groups(self) -> Mapping[str, tuple[str, ...]]:
        """The named groups of joints, from `with_groups`. A group's name serves wherever `joints=` does."""
        return MappingProxyType(dict(self._model.groups))

    @property
    def link_names(self) -> tuple[str, ...]:
        """The links' names, from the root down, depth first."""
        return tuple(link.name for link in self._model.links)

    @property
    def frame_names(self) -> tuple[str, ...]:
        """Every link, and then any other named frames."""
        return self._model.frame_names

    @property
    def actuated(self) -> tuple[str, ...]:
        """The joints that the file says are driven; else those of its actuators; else all but floating ones."""
        return self._model.actuated_joints

    @property
    def actuator_names(self) -> tuple[str, ...]:
        """The model's own actuators, in the order of their controls."""
        return tuple(actuator.name for actuator in self._model.actuators)

    @property
    def loops(self) -> tuple[Loop | Coupling, ...]:
        """What closes the tree, each with a `.name`, a `.type`, and the `.first` and `.second` link or joint."""
        return self._model.loops

    @property
    def limits(self) -> Limits:
        if self._limits is None:
            self._limits = Limits(*self._model.coordinates.limits())
        return Limits(*map(read_only, self._limits))

    @property
    def parameters(self) -> Mapping[str, Any]:
        """The numbers that `replace` can change, by names such as "knee.armature" and "thigh.mass"."""
        if self._parameters is None:
            self._parameters = Parameters(self._model)
        return self._parameters

    @property
    def configurations(self) -> Mapping[str, Array]:
        """The robot's named poses, each a `q`."""
        model = self._model
        return MappingProxyType(
            {name: read_only(model.coordinates.configuration(p)) for name, p in model.configurations}
        )

    @property
    def controls(self) -> Mapping[str, Array]:
        """The `control` that goes with each named pose that has one, as a keyframe's `ctrl`."""
        names = self.actuator_names
        return MappingProxyType({k: read_only([own.get(a, 0.0) for a in names]) for k, own in self._model.controls})

    def neutral(self) -> Array:
        """The `q` in which the file is drawn. It may be outside the limits."""
        return self._model.coordinates.neutral()

    def q_slice(self, joint: str) -> slice:
        """The slice of `q` that has a joint's numbers."""
        return self._model.coordinates.place(joint).q

    def v_slice(self, joint: str) -> slice:
        """The slice of `v`, `a` and `tau` that has a joint's numbers."""
        return self._model.coordinates.place(joint).v

    def q_index(self, names: str | Iterable[str]) -> Array:
        """The indices in `q` of the numbers of these joints or groups, in the order asked."""
        return _indices(map(self.q_slice, groups.joints_named(self._model, names)))

    def v_index(self, names: str | Iterable[str]) -> Array:
        """The indices in `v` of the numbers of these joints or groups, in the order asked."""
        return _indices(map(self.v_slice, groups.joints_named(self._model, names)))

    # Positions

    def random_configuration(self, rng: "np.random.Generator | int | None", *, size: Any = None) -> Array:
        """A uniform `q` within the limits, or `size` of them. `rng` is a NumPy generator or a seed.

        Without limits, angles are within ±π and distances within ±1 m.

        A limit past 1e6 counts as none.
        """
        generator, batch = random_source(rng, size)
        return random_configurations(self._kernels.tree, generator, *self.limits[:2], batch)

    def integrate(self, q0: ArrayLike, dq: ArrayLike) -> Array:
        """(nq,): where the velocity `dq`, (nv,), leads from `q0` in a unit of time."""
        return self._kernels[integrate](q0, dq)

    def difference(self, q0: ArrayLike, q1: ArrayLike) -> Array:
        """(nv,): the `dq` that leads from `q0` to `q1`."""
        return self._kernels[difference](q0, q1)

    # Frames. These take so little time that one more Python call would show, so each looks its kernel up itself.

    def pose(self, q: ArrayLike, frame: Names) -> Array:
        """(4, 4): the frame's pose in the world."""
        try:
            kernel = self._by_frame[frame_poses]["world"][frame]
        except (KeyError, TypeError):
            kernel = None
        return (kernel or self._kernels.at(frame_poses, frame))(q)

    def link_poses(self, q: ArrayLike) -> Array:
        """(links, 4, 4): every link's pose in the world, in the order of `link_names`."""
        return self._kernels[link_poses](q)

    def velocity(self, q: ArrayLike, v: ArrayLike, frame: Names, *, axes: Axes = "world") -> Array:
        """(6,): the frame's angular velocity and the velocity of its origin."""
        try:
            kernel = self._by_frame[frame_velocities][axes][frame]
        except (KeyError, TypeError):
            kernel = None
        return (kernel or self._kernels.at(frame_velocities, frame, axes))(q, v)

    def acceleration(self, q: ArrayLike, v: ArrayLike, a: ArrayLike, frame: Names, *, axes: Axes = "world") -> Array:
        """(6,): the frame's angular acceleration and the classical acceleration of its origin, without gravity."""
        try:
            kernel = self._by_frame[frame_accelerations][axes][frame]
        except (KeyError, TypeError):
            kernel = None
        return (kernel or self._kernels.at(frame_accelerations, frame, axes))(q, v, a)

    def jacobian(self, q: ArrayLike, frame: Names, *, axes: Axes = "world") -> Array:
        """(6, nv): J such that J @ v is the frame's `velocity`."""
        try:
            kernel = self._by_frame[frame_jacobians][axes][frame]
        except (KeyError, TypeError):
            kernel = None
        return (kernel or self._kernels.at(frame_jacobians, frame, axes))(q)

    def jacobian_dot(self, q: ArrayLike, v: ArrayLike, frame: Names, *, axes: Axes = "world") -> Array:
        """(6, nv): the rate of `jacobian`. In the world's axes, J @ a + J̇ @ v is the frame's `acceleration`."""
        try:
            kernel = self._by_frame[frame_jacobian_rates][axes][frame]
        except (KeyError, TypeError):
            kernel = None
        return (kernel or self._kernels.at(frame_jacobian_rates, frame, axes))(q, v)

    def manipulability(
        self, q: ArrayLike, frame: str, *, part: Part = "full", axes: Axes = "world", tolerance: float = 1e-6
    ) -> Manipulability:
        """How freely a frame can move, and in which directions it cannot.

        `part` picks the Jacobian's rows: "full", "linear" or "angular". A direction is lost when its singular value
        is no more than `tolerance` times the largest.

        The result has the `singular_values`, their `directions` as rows, their product as `measure`, the `rank`, and
        for one state the `lost` directions. If fewer joints move the frame than there are rows, the measure is the
        product of that many values.
        """
        if not isinstance(frame, str):
            raise ArgumentError(f"manipulability takes the name of one frame, not {frame!r}.")
        measure, values, directions = self._kernels[manipulability, frame, str(part), str(axes)](q)
        rank = np.sum(~(values <= fixed(tolerance, "tolerance", ()) * values[..., :1]), axis=-1)  # A NaN is no loss.
        return Manipulability(measure, values, directions, rank)

    # Dynamics

    def inverse_dynamics(
        self, q: ArrayLike, v: ArrayLike, a: ArrayLike, *, wrenches: Wrenches | None = None, axes: Axes = "world"
    ) -> Array:
        """(nv,): the joint forces that give `a`. Rigid bodies and armature count; `passive_torque` does not.

        `wrenches` maps frames to the wrenches `[τ, f]` that act on the robot there. With loops, the forces are the
        least that the actuated joints need. Another joint's is zero, unless no actuated joint can stand in for it.
        """
        if wrenches is None and axes == "world":
            return self._kernels[inverse_dynamics](q, v, a)
        frames, values = _split(wrenches)
        return self._kernels[inverse_dynamics, frames, str(axes)](q, v, a, *values)

    def forward_dynamics(
        self, q: ArrayLike, v: ArrayLike, tau: ArrayLike, *, wrenches: Wrenches | None = None, axes: Axes = "world"
    ) -> Array:
        """(nv,): the acceleration that `tau` gives: the inverse of `inverse_dynamics`. Loops stay closed.

        Raises `RobotPhysicsError`, naming a joint, if the mass matrix is singular.
        """
        if wrenches is None and axes == "world":
            return self._kernels[forward_dynamics](q, v, tau)
        frames, values = _split(wrenches)
        return self._kernels[forward_dynamics, frames, str(axes)](q, v, tau, *values)

    def reaction_wrenches(
        self,
        q: ArrayLike,
        v: ArrayLike,
        a: ArrayLike,
        *,
        joints: Names | None = None,
        wrenches: Wrenches | None = None,
        axes: Axes = "world",
    ) -> Array:
        """(joints, 6): the wrench that each joint puts on its child link, at that link's origin.

        `joints` is `joint_names` unless given, and may name fixed and mimic joints, as for a force-torque sensor.
        One name gives (6,). `axes` is for `wrenches` and the result alike. Loops bear what `inverse_dynamics` leaves
        to them.
        """
        named = {joint.name: joint for joint in self._model.joints}
        asked = self.joint_names if joints is None else groups.joints_named(self._model, joints)
        for name in asked:
            if name not in named:
                raise unknown_name("joint", name, named)
        links = (
            named[joints].child
            if isinstance(joints, str) and joints in named
            else tuple(named[name].child for name in asked)
        )
        kernels = self._kernels if all(named[name].nv for name in asked) else self._kernels.unmerged
        frames, values = _split(wrenches)
        return kernels[reaction_wrenches, frames, str(axes), links](q, v, a, *values)

    def passive_torque(self, q: ArrayLike, v: ArrayLike) -> Array:
        """(nv,): what the joints' springs, damping and dry friction put on the robot. At rest, friction gives 0."""
        return self._kernels[passive_torque](q, v)

    def mass_matrix(self, q: ArrayLike) -> Array:
        """(nv, nv): M, with armature on its diagonal. It is the tree's, whatever loops there are."""
        return self._kernels[mass_matrix](q)

    def inverse_mass_matrix(self, q: ArrayLike) -> Array:
        """(nv, nv): M⁻¹. Raises `RobotPhysicsError`, naming a joint, if M is singular."""
        return self._kernels[inverse_mass_matrix](q)

    def coriolis_matrix(self, q: ArrayLike, v: ArrayLike) -> Array:
        """(nv, nv): C, such that the bias is C @ v plus `gravity_torque`, and Ṁ − 2C is skew-symmetric."""
        return self._kernels[coriolis_matrix](q, v)

    def gravity_torque(self, q: ArrayLike) -> Array:
        """(nv,): the joint forces that hold the robot still against gravity: `inverse_dynamics` at rest."""
        return self._kernels[gravity_torque](q)

    def center_of_mass(self, q: ArrayLike) -> Array:
        """(3,): the centre of mass of all the links, welded ones too, in the world."""
        return self._kernels[center_of_mass](q)

    def center_of_mass_jacobian(self, q: ArrayLike) -> Array:
        """(3, nv): takes `v` to the velocity of `center_of_mass`."""
        return self._kernels[center_of_mass_jacobian](q)

    def centroidal_matrix(self, q: ArrayLike) -> Array:
        """(6, nv): takes `v` to the angular momentum about `center_of_mass` and the linear momentum, in world axes."""
        return self._kernels[centroidal_matrix](q)

    def kinetic_energy(self, q: ArrayLike, v: ArrayLike) -> Array:
        """The kinetic energy in joules, that of armature included."""
        return self._kernels[kinetic_energy](q, v)

    def potential_energy(self, q: ArrayLike) -> Array:
        """The potential energy in joules: that of gravity, from the world's origin, and that of the joints' springs."""
        return self._kernels[potential_energy](q)

    # Derivatives. Those by q are along `integrate`, and so have nv columns.

    def inverse_dynamics_derivatives(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> tuple[Array, ...]:
        """The derivatives of `inverse_dynamics` by q, v and a, each (nv, nv)."""
        return self._kernels.several(inverse_dynamics_derivatives)(q, v, a)

    def forward_dynamics_derivatives(self, q: ArrayLike, v: ArrayLike, tau: ArrayLike) -> tuple[Array, ...]:
        """The derivatives of `forward_dynamics` by q, v and tau, each (nv, nv)."""
        return self._kernels.several(forward_dynamics_derivatives)(q, v, tau)

    def pose_derivative(self, q: ArrayLike, frame: Names) -> Array:
        """(4, 4, nv): the derivative of each entry of `pose`. `jacobian` says the same as a turn and a shift."""
        return self._kernels.at(pose_derivatives, frame)(q)

    def velocity_derivatives(
        self, q: ArrayLike, v: ArrayLike, frame: Names, *, axes: Axes = "world"
    ) -> tuple[Array, ...]:
        """The derivatives of `velocity` by q and v, each (6, nv)."""
        frames = frame if isinstance(frame, str) else name_list(frame, "frame")
        return self._kernels.several(velocity_derivatives, frames, str(axes))(q, v)

    def centroidal_derivatives(self, q: ArrayLike, v: ArrayLike) -> tuple[Array, ...]:
        """The derivatives of the momentum `centroidal_matrix(q) @ v` by q and v, each (6, nv)."""
        return self._kernels.several(centroidal_derivatives)(q, v)

    def regressor(self, q: ArrayLike, v: ArrayLike, a: ArrayLike, *, links: Names | None = None) -> Array:
        """(nv, 10·links + nv): Y, such that `inverse_dynamics` is Y @ `inertial_parameters()`.

        With `links`, only the ten columns of each of those.
        """
        chosen = self._chosen_links(links)
        names, scales = tuple(link.name for link in chosen), tuple(link.gravity_scale for link in chosen)
        return self._kernels[regressor, names, scales, links is None](q, v, a)

    def inertial_parameters(self, *, links: Names | None = None) -> Array:
        """π: ten numbers for each link, and then the armature at each velocity. With `links`, only those links' ten.

        They are m, m·c, and the inertia's xx, xy, xz, yy, yz and zz about the link's origin, in its axes.
        """
        inertias = [spatial_inertia(x.mass, x.center_of_mass, x.inertia) for x in self._chosen_links(links)]
        armature = self._kernels.tree.armature if links is None else np.zeros(0)
        return np.concatenate([*map(to_parameters, inertias), armature])

    def _chosen_links(self, names: Names | None) -> Sequence[Link]:
        if names is None:
            return self._model.links
        named = {link.name: link for link in self._model.links}
        if unknown := [name for name in name_list(names, "link") if name not in named]:
            raise unknown_name("link", unknown[0], named)
        return [named[name] for name in name_list(names, "link")]

    # Loops

    @property
    def degrees_of_freedom(self) -> int:
        """`nv`, less what the loops take away at an ordinary pose. Raises `RobotPhysicsError` if they cannot close."""
        if self._freedom is None:
            self._freedom = assembly.degrees_of_freedom(self._kernels, self.neutral()) if self.loops else self.nv
        return self._freedom

    def assemble(self, q: ArrayLike, *, hold: Names = ()) -> Array:
        """(nq,): a pose near `q` with the loops closed. Joints in a loop move within their limits, but for `hold`.

        Raises `RobotPhysicsError`, naming a loop and its gap, if it finds none. It iterates, and cannot be traced.
        """
        return assembly.assemble(self._kernels, q, self.v_index(hold), *self.limits[:2])

    # Edits

    def place(self, pose: ArrayLike | None = None, *, gravity: ArrayLike | None = None) -> "Robot":
        """The robot with its fixed base standing at `pose` in the world, or under another gravity, or both."""
        return Robot(edits.place(self._model, pose, gravity))

    def lock(self, joints: Mapping[str, ArrayLike] | Names) -> "Robot":
        """The robot with joints welded: at the positions of `{name: position}`, or for names alone, at neutral."""
        return Robot(edits.lock(self._model, joints))

    def with_groups(self, source: str | os.PathLike[str] | Mapping[str, Names]) -> "Robot":
        """The robot with more `groups`: `{name: joints}`, or an SRDF file's, whose states become `configurations`."""
        if isinstance(source, Mapping):
            return Robot(groups.with_groups(self._model, source))
        return Robot(srdf.with_semantics(self._model, source))

    def attach(
        self, other: "Robot | MassProperties", frame: str, *, pose: ArrayLike | None = None, prefix: str = ""
    ) -> "Robot":
        """The robot with another's root, or a payload, welded at `pose` in a frame. `prefix` goes on the new names."""
        if not isinstance(other, Robot | MassProperties):
            raise ArgumentError(f"Only a Robot or a MassProperties can be attached, not {type(other).__name__}.")
        return Robot(edits.attach(self._model, other.model if isinstance(other, Robot) else other, frame, pose, prefix))

    def replace(self, values: Mapping[str, ArrayLike]) -> "Robot":
        """The robot with these `parameters` changed and no others: a new mass leaves the inertia as it was."""
        return Robot(parameters.replace(self._model, values))

    def save(self, path: str | os.PathLike[str], *, format: str | None = None, strict: bool = False) -> Report:
        """Writes it as "urdf", "sdf" or "mjcf", or else as the suffix says, and returns what the format could not say.

        With `strict`, whatever would change the physics raises a `ModelError`, and nothing is written.
        """
        from torsor.formats.writing import write_model  # Loading a robot has no need of it.

        return write_model(self._model, path, format=format, strict=strict)


def require_robot(robot: object) -> Robot:
    if not isinstance(robot, Robot):
        raise ArgumentError(f"robot must be a Robot, as torsor.load gives, not {type(robot).__name__}.")
    return robot


def kernels_of(robot: object) -> Kernels:
    """A robot's tree, and any algorithm compiled for it, for the packages that build on a robot."""
    return require_robot(robot)._kernels


def _indices(slices: Iterable[slice]) -> Array:
    return np.array([index for part in slices for index in range(part.start, part.stop)], np.intp)


def _split(wrenches: Wrenches | None) -> tuple[tuple[str, ...], Iterable[ArrayLike]]:
    if wrenches is None:
        return (), ()
    if type(wrenches) is not dict and not isinstance(wrenches, Mapping):
        raise ArgumentError('wrenches must map frames to wrenches, as {"foot": [0, 0, 0, 0, 0, 100]}.')
    return tuple(wrenches), wrenches.values()
