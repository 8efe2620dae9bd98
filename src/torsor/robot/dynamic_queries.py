"""A robot's queries of forces, inertia, momentum and energy."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array
from torsor.dynamics.aba import forward_dynamics, inverse_mass_matrix
from torsor.dynamics.coriolis import coriolis_matrix
from torsor.dynamics.crba import center_of_mass, center_of_mass_jacobian, centroidal_matrix, mass_matrix
from torsor.dynamics.derivatives import forward_dynamics_derivatives, inverse_dynamics_derivatives
from torsor.dynamics.energy import kinetic_energy, potential_energy
from torsor.dynamics.kinematic_derivatives import centroidal_derivatives
from torsor.dynamics.kinematics import Axes
from torsor.dynamics.passive import passive_in_motion, passive_torque, passive_under_torque
from torsor.dynamics.regressor import regressor
from torsor.dynamics.rnea import gravity_torque, inverse_dynamics, reaction_wrenches
from torsor.errors import ArgumentError, unknown_name
from torsor.model import Link, groups
from torsor.model.coordinates import name_list
from torsor.robot.description import Names, RobotDescription
from torsor.spatial.inertias import spatial_inertia, to_parameters

Wrenches: TypeAlias = Mapping[str, ArrayLike]


class DynamicQueries(RobotDescription):
    """The part of a `Robot` that depends on its masses."""

    __slots__ = ()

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

    def passive_torque(
        self, q: ArrayLike, v: ArrayLike, *, a: ArrayLike | None = None, tau: ArrayLike | None = None
    ) -> Array:
        """(nv,): what the springs, damping and dry friction of the joints and the tendons put on the robot.

        At rest, friction gives 0. `load_friction` needs the drives' loads. Those follow from the acceleration `a`,
        which is zero unless it is given, or else from the motors' torques `tau`.
        """
        if tau is None:
            return self._kernels[passive_torque](q, v) if a is None else self._kernels[passive_in_motion](q, v, a)
        if a is not None:
            raise ArgumentError("Give passive_torque either a or tau: each of them says what the loads are.")
        return self._kernels[passive_under_torque](q, v, tau)

    def mass_matrix(self, q: ArrayLike) -> Array:
        """(nv, nv): M, with the joints' and the tendons' armature. It is the tree's, whatever loops there are."""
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
        """The potential energy in joules: that of gravity, from the world's origin, and that of all the springs."""
        return self._kernels[potential_energy](q)

    # Derivatives. Those by q are along `integrate`, and so have nv columns.

    def inverse_dynamics_derivatives(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> tuple[Array, ...]:
        """The derivatives of `inverse_dynamics` by q, v and a, each (nv, nv)."""
        return self._kernels.several(inverse_dynamics_derivatives)(q, v, a)

    def forward_dynamics_derivatives(self, q: ArrayLike, v: ArrayLike, tau: ArrayLike) -> tuple[Array, ...]:
        """The derivatives of `forward_dynamics` by q, v and tau, each (nv, nv)."""
        return self._kernels.several(forward_dynamics_derivatives)(q, v, tau)

    def centroidal_derivatives(self, q: ArrayLike, v: ArrayLike) -> tuple[Array, ...]:
        """The derivatives of the momentum `centroidal_matrix(q) @ v` by q and v, each (6, nv)."""
        return self._kernels.several(centroidal_derivatives)(q, v)

    def regressor(self, q: ArrayLike, v: ArrayLike, a: ArrayLike, *, links: Names | None = None) -> Array:
        """(nv, parameters): Y, such that `inverse_dynamics` is Y @ `inertial_parameters()`.

        With `links`, only the ten columns of each of those.
        """
        chosen = self._chosen_links(links)
        names, scales = tuple(link.name for link in chosen), tuple(link.gravity_scale for link in chosen)
        return self._kernels[regressor, names, scales, links is None](q, v, a)

    def inertial_parameters(self, *, links: Names | None = None) -> Array:
        """π: ten numbers for each link, then the armature at each velocity, and that of each tendon that has one.

        The ten are m, m·c, and the inertia's xx, xy, xz, yy, yz and zz about the link's origin, in its axes. With
        `links`, there are only those links' ten.
        """
        inertias = [spatial_inertia(x.mass, x.center_of_mass, x.inertia) for x in self._chosen_links(links)]
        tree = self._kernels.tree
        armatures = [tree.armature, np.array([rotor.armature for rotor in tree.rotors])] if links is None else []
        return np.concatenate([np.zeros(0), *map(to_parameters, inertias), *armatures])

    def _chosen_links(self, names: Names | None) -> Sequence[Link]:
        if names is None:
            return self._model.links
        named = {link.name: link for link in self._model.links}
        if unknown := [name for name in name_list(names, "link") if name not in named]:
            raise unknown_name("link", unknown[0], named)
        return [named[name] for name in name_list(names, "link")]


def _split(wrenches: Wrenches | None) -> tuple[tuple[str, ...], Iterable[ArrayLike]]:
    if wrenches is None:
        return (), ()
    if type(wrenches) is not dict and not isinstance(wrenches, Mapping):
        raise ArgumentError('wrenches must map frames to wrenches, as {"foot": [0, 0, 0, 0, 0, 100]}.')
    return tuple(wrenches), wrenches.values()
