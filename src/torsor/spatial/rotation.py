"""Rotations as (3, 3) matrices, their other forms, and the exponential of poses.

Every function takes leading axes and traced arrays, and like a robot's queries is compiled when it is first called.
A matrix that is far from a rotation is refused: `nearest` makes one of it.
"""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, random_source
from torsor.compiler import identity, kernel
from torsor.compiler.trace import refuse
from torsor.errors import ArgumentError
from torsor.spatial import euler, lie_groups, quaternions
from torsor.spatial.vectors import cross, symmetric

__all__ = [
    "Screw",
    "angular_velocity_from_euler_rates",
    "compose",
    "distance",
    "euler_rates_from_angular_velocity",
    "exp",
    "exp_jacobian",
    "from_axis_angle",
    "from_euler",
    "from_quaternion",
    "log",
    "log_jacobian",
    "nearest",
    "plane",
    "pose_exp",
    "pose_exp_jacobian",
    "pose_log",
    "pose_log_jacobian",
    "random",
    "screw_axis",
    "slerp",
    "to_axis_angle",
    "to_euler",
    "to_quaternion",
]

_SHAPES = {
    **dict.fromkeys(("R", "R0", "R1", "matrix"), (3, 3)),
    **dict.fromkeys(("rotation_vector", "axis", "angles", "rates", "angular_velocity"), (3,)),
    "wxyz": (4,),
    "twist": (6,),
    "X": (4, 4),
    "angle": (),
    "fraction": (),
}


class Screw(NamedTuple):
    """A turn by `angle` about the line through `point` along `direction`, with a slide of `distance` along it."""

    direction: Array
    point: Array
    angle: Array
    distance: Array


def from_quaternion(wxyz: ArrayLike) -> Array:
    """(3, 3): the rotation of a quaternion `w x y z`, which is normalised first."""
    return _compiled(quaternions.to_matrix, "wxyz")(wxyz)


def to_quaternion(R: ArrayLike) -> Array:
    """(4,): a rotation's unit quaternion `w x y z`, with w ≥ 0."""
    return _compiled(quaternions.from_matrix, "R")(R)


def exp(rotation_vector: ArrayLike) -> Array:
    """(3, 3): the turn about a vector by its length in radians."""
    return _compiled(lie_groups.exp, "rotation_vector")(rotation_vector)


def log(R: ArrayLike) -> Array:
    """(3,): a rotation's vector, which is its axis times its angle of at most π radians."""
    return _compiled(lie_groups.log, "R")(R)


def exp_jacobian(rotation_vector: ArrayLike) -> Array:
    """(3, 3): the right Jacobian J, such that exp(r + dr) = exp(r) @ exp(J @ dr). Its transpose is the left one."""
    return _compiled(lie_groups.exp_jacobian, "rotation_vector")(rotation_vector)


def log_jacobian(rotation_vector: ArrayLike) -> Array:
    """(3, 3): J such that log(exp(r) @ exp(d)) = r + J @ d: the inverse of `exp_jacobian`."""
    return _compiled(lie_groups.log_jacobian, "rotation_vector")(rotation_vector)


def from_axis_angle(axis: ArrayLike, angle: ArrayLike) -> Array:
    """(3, 3): the turn by `angle` radians about an axis of any length."""
    return _compiled(lie_groups.from_axis_angle, "axis angle")(axis, angle)


def to_axis_angle(R: ArrayLike) -> tuple[Array, Array]:
    """A rotation's unit axis, (3,), which is x for no turn, and the angle from 0 to π."""
    axis, angle = _several(lie_groups.to_axis_angle, "R")(R)
    return axis, angle


def plane(R: ArrayLike) -> Array:
    """(2, 3): unit vectors u and w that span the plane of the turn, which takes u towards w. u × w is its axis."""
    return _compiled(lie_groups.plane, "R")(R)


def from_euler(sequence: str, angles: ArrayLike) -> Array:
    """(3, 3): the rotation by three Euler angles, in radians.

    A `sequence` such as "xyz" is about fixed axes, as URDF's roll, pitch and yaw are, and "XYZ" is about moving ones.
    """
    return _compiled(euler.from_euler, "angles", str(sequence))(angles)


def to_euler(sequence: str, R: ArrayLike) -> Array:
    """(3,): the Euler angles that give R, in radians. In gimbal lock the third is zero.

    The first and third are within ±π. The second is within ±π/2, or from 0 to π when an axis repeats.
    """
    return _compiled(euler.to_euler, "R", str(sequence))(R)


def angular_velocity_from_euler_rates(
    sequence: str, angles: ArrayLike, rates: ArrayLike, *, axes: Literal["world", "local"] = "world"
) -> Array:
    """(3,): the angular velocity that Euler angles' rates give, in rad/s, in the world's axes or the body's."""
    return _compiled(euler.angular_velocity, "angles rates", str(sequence), is_local(axes))(angles, rates)


def euler_rates_from_angular_velocity(
    sequence: str, angles: ArrayLike, angular_velocity: ArrayLike, *, axes: Literal["world", "local"] = "world"
) -> Array:
    """(3,): the rates of Euler angles that give an angular velocity. Raises `RobotPhysicsError` in gimbal lock."""
    compiled = _compiled(euler.angle_rates, "angles angular_velocity", str(sequence), is_local(axes))
    return compiled(angles, angular_velocity)


def compose(*rotations: ArrayLike) -> Array:
    """(3, 3): the product R_AB @ R_BC @ ...: the last turn is made first."""
    total: Any = rotations[0] if rotations else np.eye(3)
    for R in rotations[1:] or [np.eye(3)]:
        total = _compiled(_product, "R0 R1")(total, R)
    product: Array = total
    return product


def slerp(R0: ArrayLike, R1: ArrayLike, fraction: ArrayLike) -> Array:
    """(3, 3): the rotation that is `fraction` of the way along the shortest turn from R0 to R1."""
    return _compiled(lie_groups.slerp, "R0 R1 fraction")(R0, R1, fraction)


def distance(R0: ArrayLike, R1: ArrayLike) -> Array:
    """The angle of the shortest turn from one rotation to another, in radians."""
    return _compiled(lie_groups.distance, "R0 R1")(R0, R1)


def nearest(matrix: ArrayLike) -> Array:
    """The rotation nearest to any (3, 3) matrix, by the sum of squared differences. It is never a mirror."""
    return _compiled(lie_groups.nearest, "matrix")(matrix)


def random(rng: "np.random.Generator | int | None", *, size: Any = None) -> Array:
    """(3, 3): a uniformly random rotation, or `size` of them. `rng` is a NumPy generator or a seed."""
    generator, batch = random_source(rng, size)
    return from_quaternion(generator.normal(size=(*batch, 4)))


def pose_exp(twist: ArrayLike) -> Array:
    """The (4, 4) pose reached by moving at `[ω, v]`, in the moving frame, for a unit of time."""
    return _compiled(lie_groups.pose_exp, "twist")(twist)


def pose_log(X: ArrayLike) -> Array:
    """(6,): the twist `[ω, v]` that reaches a pose, with ω of length at most π."""
    return _compiled(lie_groups.pose_log, "X")(X)


def pose_exp_jacobian(twist: ArrayLike) -> Array:
    """(6, 6): J such that pose_exp(t + dt) = pose_exp(t) @ pose_exp(J @ dt)."""
    return _compiled(lie_groups.pose_exp_jacobian, "twist")(twist)


def pose_log_jacobian(twist: ArrayLike) -> Array:
    """(6, 6): the inverse of `pose_exp_jacobian`."""
    return _compiled(lie_groups.pose_log_jacobian, "twist")(twist)


def screw_axis(X: ArrayLike) -> Screw:
    """A pose as one screw motion. `point` is the axis's nearest to the origin, and the origin for a pure slide."""
    return Screw(*_several(lie_groups.screw, "X")(X))


def is_local(axes: str) -> bool:
    if not isinstance(axes, str) or axes not in ("world", "local"):
        raise ArgumentError(f'axes must be one of "world", "local", not {axes!r}.')
    return axes == "local"


def check_rotation(R: Array, name: str) -> None:
    """Refuses a matrix that is no rotation.

    Rounding to two digits passes. A scale, a mirror or zeros do not, and a NaN is left to spread.
    """
    skewness = np.max(abs(symmetric(R.T @ R) - np.eye(3)))
    message = f"{name} is not a rotation. For a matrix that should be one, use torsor.spatial.rotation.nearest."
    refuse((skewness > 0.05) | (cross(R[0], R[1]) @ R[2] < 0), ArgumentError(message))


def _product(R0: Array, R1: Array) -> Array:
    return R0 @ R1


@functools.cache
def _several(function: Callable[..., Any], arguments: str, *settings: object) -> Callable[..., Any]:
    """The kernel of `function(*settings, *arrays)`. The arrays' names give their shapes, and which are rotations."""
    names = arguments.split()

    def checked(*arrays: Array) -> Any:
        for name, array in zip(names, arrays, strict=True):
            if name[0] in "RX":
                check_rotation(array[:3, :3], name)
            if name == "X":
                refuse(
                    abs(array[3] - [0, 0, 0, 1]) > 1e-6, ArgumentError("X is not a pose: its last row must be 0 0 0 1.")
                )
        return function(*settings, *arrays)

    key = identity(__name__, function.__module__, function.__name__, settings)
    return kernel(checked, {name: _SHAPES[name] for name in names}, identity=key)


_compiled: Callable[..., Callable[..., Array]] = _several
