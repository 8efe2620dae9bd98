import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import torsor as ts
from torsor.spatial import rotation

SEQUENCES = [
    case("".join(axes))
    for axes in itertools.product("xyz", repeat=3)
    if axes[0] != axes[1] != axes[2]
    for case in (str.lower, str.upper)
]
RANDOM = Rotation.random(500, random_state=0)


def close(a, b, tolerance=1e-12):
    np.testing.assert_allclose(a, b, rtol=0, atol=tolerance)


def test_quaternions_and_rotation_vectors_agree_with_scipy():
    R, quaternions = RANDOM.as_matrix(), RANDOM.as_quat(canonical=True, scalar_first=True)
    close(rotation.from_quaternion(-3 * quaternions), R)
    close(rotation.to_quaternion(R), quaternions)
    close(rotation.exp(RANDOM.as_rotvec()), R)
    close(rotation.log(R), RANDOM.as_rotvec())


@pytest.mark.parametrize("sequence", SEQUENCES)
def test_euler_angles_agree_with_scipy(sequence):
    close(rotation.from_euler(sequence, RANDOM.as_euler(sequence)), RANDOM.as_matrix())
    close(rotation.to_euler(sequence, RANDOM.as_matrix()), RANDOM.as_euler(sequence))


@pytest.mark.parametrize("sequence", SEQUENCES)
def test_a_rotation_survives_gimbal_lock(sequence):
    locks = (0, np.pi) if sequence[0] == sequence[2] else (-np.pi / 2, np.pi / 2)
    middles = [lock + sign * gap for lock in locks for sign in (1, -1) for gap in (0, 1e-15, 1e-13, 1e-10, 1e-7, 1e-4)]
    R = rotation.from_euler(sequence, [(0.4, middle, -1.1) for middle in middles])
    angles = rotation.to_euler(sequence, R)
    close(rotation.from_euler(sequence, angles), R)
    close(angles[::6, 2], 0)


@pytest.mark.parametrize("angle", [0, 1e-300, 1e-12, 1e-6, 1.9e-4, 0.0999, 0.1001, np.pi - 1e-9, np.pi])
@pytest.mark.parametrize("axis", [(1, -1, 0), (0, 0, 1), (-1, 2, 3)])
def test_exp_undoes_log_near_no_turn_and_a_half_turn(axis, angle):
    vector = angle * np.array(axis) / np.linalg.norm(axis)
    R = rotation.exp(vector)
    close(R, Rotation.from_rotvec(vector).as_matrix(), 1e-15)
    close(rotation.exp(rotation.log(R)), R, 2e-15)
    assert np.abs(rotation.log(R)) == pytest.approx(np.abs(vector), rel=1e-14, abs=1e-15 * angle)


def test_a_trace_a_rounding_above_three_is_no_turn():
    close(rotation.log(np.eye(3) * (1 + 3e-16)), 0)


@pytest.mark.parametrize("sequence", ["xxz", "xYz", "xy", "abc", "", None])
def test_a_wrong_sequence_is_explained(sequence):
    with pytest.raises(ts.ArgumentError, match="Euler sequence"):
        rotation.from_euler(sequence, (0, 0, 0))
