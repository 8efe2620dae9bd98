"""The object that users hold: a model with its compiled kernels."""

import os
from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from torsor.arguments import Array
from torsor.errors import ArgumentError
from torsor.findings import Report
from torsor.formats import srdf
from torsor.inertia import MassProperties
from torsor.model import Model, edits, groups, parameters
from torsor.robot import assembly
from torsor.robot.description import Names as Names
from torsor.robot.dynamic_queries import DynamicQueries
from torsor.robot.kernels import Kernels
from torsor.robot.kinematic_queries import KinematicQueries


class Robot(KinematicQueries, DynamicQueries):
    """A robot's kinematics and dynamics. Get one from `torsor.load` or `torsor.RobotBuilder`.

    It never changes, may be used from many threads, and pickles. Each query is compiled when it is first called, and
    returns a fresh array. Shapes below are those for one state: every array may have leading axes, which broadcast.
    A list of frames in place of one adds an axis after those.

    Units are SI, with angles in radians: a joint that turns has rad, rad/s and N·m, and one that slides m, m/s and N.

    Spatial vectors are angular first and taken at the frame's origin, in the world's axes or, with `axes="local"`,
    in the frame's own. The signs are those of M·a + bias = τ + Σ Jᵀw.
    """

    __slots__ = ("_freedom",)

    def __init__(self, model: Model) -> None:
        if not isinstance(model, Model):
            raise ArgumentError("Make a robot with torsor.load(path) or with torsor.RobotBuilder.")
        super().__init__(model)
        self._freedom: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._model,)

    def __repr__(self) -> str:
        base = "floating" if self.floating else "fixed"
        return f"<Robot {self.name!r}: {base} base, nq={self.nq}, nv={self.nv}, {self.mass:.4g} kg>"

    # Loops

    @property
    def degrees_of_freedom(self) -> int:
        """The number of independent velocities: `nv`, less what the loops take away at an ordinary pose.

        Raises `RobotPhysicsError` if they cannot close.
        """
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
