"""MotionBenchMaker's problems (Chamzas et al. 2022), read from their MoveIt messages."""

import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

import torsor as ts

DATA = Path(__file__).parents[2] / "shared/data/motion_bench_maker"


class Problem(NamedTuple):
    name: str
    obstacles: list[tuple[ts.Box | ts.Cylinder, np.ndarray]]
    start: dict[str, float]
    goal: dict[str, float]


def sphere_model(robot: str) -> tuple[Path, Path]:
    """The URDF and the SRDF."""
    return DATA / robot / f"{robot}_spherized.urdf", DATA / robot / f"{robot}.srdf"


def problems(robot: str, every: int = 1) -> Iterator[Problem]:
    """The 700 of "panda" or "fetch", or one in `every` so many."""
    with tarfile.open(DATA / robot / "problems.tar.bz2") as archive:
        texts = {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}
    for name in sorted(name for name in texts if "/scene" in name)[::every]:
        scene, request = (yaml.load(texts[key], yaml.CSafeLoader) for key in (name, name.replace("/scene", "/request")))
        state = request["start_state"]["joint_state"]
        goal = {row["joint_name"]: row["position"] for row in request["goal_constraints"][0]["joint_constraints"]}
        start = {joint: value for joint, value in zip(state["name"], state["position"], strict=True) if joint in goal}
        yield Problem(
            name, [part for each in scene["world"]["collision_objects"] for part in _parts(each)], start, goal
        )


def checker_for(robot: ts.Robot, srdf: Path, problem: Problem) -> ts.collision.Checker:
    world = ts.World()
    world.add_robot("robot", robot, srdf=srdf)
    world.add_body("scene", problem.obstacles, static=True)
    return world.checker("robot")


def _parts(thing: dict) -> Iterator[tuple[ts.Box | ts.Cylinder, np.ndarray]]:
    X_WO = _pose(thing["pose"]) if "pose" in thing else np.eye(4)
    for primitive, placed in zip(thing["primitives"], thing["primitive_poses"], strict=True):
        size = primitive["dimensions"]
        yield ts.Box(size) if primitive["type"] == "box" else ts.Cylinder(size[1], size[0]), X_WO @ _pose(placed)


def _pose(message: dict) -> np.ndarray:
    quaternion = np.roll(np.array(message["orientation"], float), 1)
    return ts.pose(message["position"], quaternion / np.linalg.norm(quaternion))
