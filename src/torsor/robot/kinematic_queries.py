"""A robot's queries of positions, and of the poses and motions of its frames."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, random_source
from torsor.dynamics.configurations import difference, integrate, random_configurations
from torsor.dynamics.jacobians import frame_jacobian_rates, frame_jacobians
from torsor.dynamics.kinematic_derivatives import pose_derivatives, velocity_derivatives
from torsor.dynamics.kinematics import Axes, frame_accelerations, frame_poses, frame_velocities, link_poses
from torsor.dynamics.manipulability import Part, manipulability
from torsor.errors import ArgumentError
from torsor.model.coordinates import name_list
from torsor.robot.description import Names, RobotDescription
from torsor.robot.results import Manipulability


class KinematicQueries(RobotDescription):
    """The part of a `Robot` that needs no masses."""

    __slots__ = ()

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

    # Derivatives. Those by q are along `integrate`, and so have nv columns.

    def pose_derivative(self, q: ArrayLike, frame: Names) -> Array:
        """(4, 4, nv): the derivative of each entry of `pose`. `jacobian` says the same as a turn and a shift."""
        return self._kernels.at(pose_derivatives, frame)(q)

    def velocity_derivatives(
        self, q: ArrayLike, v: ArrayLike, frame: Names, *, axes: Axes = "world"
    ) -> tuple[Array, ...]:
        """The derivatives of `velocity` by q and v, each (6, nv)."""
        frames = frame if isinstance(frame, str) else name_list(frame, "frame")
        return self._kernels.several(velocity_derivatives, frames, str(axes))(q, v)
