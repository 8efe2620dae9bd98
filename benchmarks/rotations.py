"""Conversions of a batch of rotations, from arrays to arrays, against SciPy on one thread."""

from scipy.spatial.transform import Rotation

import torsor as ts
from benchmarks.timing import by_turns, verdict
from torsor.spatial import rotation

ROWS = 100_000

# SciPy is told that the matrices are valid, which spares it making them so.
CONVERSIONS = {
    "quaternion to matrix": ("rotation.from_quaternion(q)", "Rotation.from_quat(q, scalar_first=True).as_matrix()"),
    "matrix to quaternion": ("rotation.to_quaternion(R)", "Rotation.from_matrix(R, assume_valid=True).as_quat()"),
    "rotation vector to matrix": ("rotation.exp(r)", "Rotation.from_rotvec(r).as_matrix()"),
    "matrix to rotation vector": ("rotation.log(R)", "Rotation.from_matrix(R, assume_valid=True).as_rotvec()"),
    "Euler angles to matrix": ("rotation.from_euler('ZYX', r)", "Rotation.from_euler('ZYX', r).as_matrix()"),
    "matrix to Euler angles": (
        "rotation.to_euler('ZYX', R)",
        "Rotation.from_matrix(R, assume_valid=True).as_euler('ZYX')",
    ),
}


def main() -> None:
    ts.set_threads(1)
    R = rotation.random(0, size=ROWS)
    names = {"rotation": rotation, "Rotation": Rotation, "R": R, "q": rotation.to_quaternion(R), "r": rotation.log(R)}
    print(f"\n{f'A row of {ROWS:,} rotations':32}{'Torsor':>10}{'SciPy':>12}{'ratio':>8}{'target':>8}")
    for label, statements in CONVERSIONS.items():
        ours, theirs = (seconds / ROWS * 1e9 for seconds in by_turns(statements, names))
        print(f"{label:32}{ours:7.1f} ns{theirs:9.1f} ns{theirs / ours:8.1f}{1:8.1f}  {verdict(ours <= theirs)}")
    ts.set_threads(None)
