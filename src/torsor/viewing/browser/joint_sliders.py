"""A model with a slider for each of its joints."""

import contextlib
import functools
import itertools
import math
import threading
from typing import Any

import numpy as np
import viser

from torsor.arguments import Array
from torsor.errors import RobotPhysicsError
from torsor.findings import Report
from torsor.model import Joint
from torsor.model.scene import PlacedRobot
from torsor.robot import Robot
from torsor.spatial import rotation
from torsor.viewing.browser.viewer import Page, Viewer
from torsor.viewing.paths import Curve
from torsor.viewing.scenery import Scenery

_STEP = 0.001  # In metres or radians.
_OPEN_FOLDERS = 2  # With more robots than this, their folders start closed.


class PosingViewer(Viewer):
    def __init__(self, scenery: Scenery, report: Report, page: Page) -> None:
        self._positions = dict[str, Array]()
        self._lock = threading.Lock()
        self._sliders = dict[str, _Sliders]()
        self._along = list[Any]()
        super().__init__(scenery, report, page, scenery.poses()[None])

    def _add_controls(self) -> None:
        gui = self._server.gui
        self._add_camera_controls(can_follow=False)
        self._path_folder = gui.add_folder(None)
        things = self._stage.scenery.scene.things
        robots = [
            (thing, _joints(thing, is_alone=len(things) == 1)) for thing in things if isinstance(thing, PlacedRobot)
        ]
        robots = [(thing, joints) for thing, joints in robots if joints]
        for thing, joints in robots:
            with gui.add_folder(thing.name, expand_by_default=len(robots) <= _OPEN_FOLDERS):
                sliders = self._sliders[thing.name] = _Sliders(gui, thing, joints)
                for joint, own in sliders.by_joint.items():
                    for slider in own:
                        slider.on_update(functools.partial(self._slide, sliders, joint))
                poses = {"start": thing.q, **sliders.robot.configurations}
                for name, q in poses.items():
                    gui.add_button(f"Go to {name}").on_click(functools.partial(self._go_to, sliders, q))

    def _show_curves(self, curves: list[Curve]) -> None:
        """Each frame gets a slider that takes its robot along its paths, one after another."""
        super()._show_curves(curves)
        while self._along:
            self._along.pop().remove()
        for (frame, robot), own in itertools.groupby(curves, lambda curve: (curve.frame, curve.robot)):
            with self._path_folder:
                self._along.append(self._server.gui.add_slider(f"Path of {frame}", 0.0, 1.0, _STEP, 0.0))
            rows = np.concatenate([curve.q for curve in own])
            self._along[-1].on_update(functools.partial(self._go_along, robot, rows))

    def _go_along(self, robot: str, rows: Array, event: Any) -> None:
        with self._lock:
            q = rows[round(min(max(event.target.value, 0), 1) * (len(rows) - 1))]
            if robot in self._sliders:
                self._sliders[robot].put(q)
            self._draw(robot, q)

    def _slide(self, sliders: "_Sliders", joint: str, event: Any) -> None:
        if event.client is not None:  # Else it was set from here.
            with self._lock:
                sliders.follow(joint)
                self._draw(sliders.name, sliders.q)

    def _go_to(self, sliders: "_Sliders", q: Array, _: Any) -> None:
        with self._lock:
            sliders.put(q)
            self._draw(sliders.name, q)

    def _draw(self, robot: str, q: Array) -> None:
        self._positions[robot] = q
        self._stage.move(self._stage.scenery.poses(self._positions))


class _Sliders:
    """One robot's sliders. A quaternion has three, for its rotation vector."""

    def __init__(self, gui: viser.GuiApi, thing: PlacedRobot, joints: list[Joint]) -> None:
        self.name = thing.name
        self.robot = Robot(thing.model)
        self.q = thing.q
        self.by_joint: dict[str, list[Any]] = {}
        for joint in joints:
            values = self._values(joint.name)
            ranges = _ranges(joint, values, *self._bounds(joint.name))
            self.by_joint[joint.name] = [
                gui.add_slider(label, low, high, _STEP, value)
                for (label, low, high), value in zip(ranges, values, strict=True)
            ]

    def follow(self, joint: str) -> None:
        """Takes a joint's position from its sliders, within its limits. Others move to keep loops closed, if they can.

        A box sends whatever is typed in it, and shows the limit only once it is left.
        """
        q = self.q.copy()
        own = self.robot.q_slice(joint)
        values = [slider.value for slider in self.by_joint[joint]]
        if len(values) < own.stop - own.start:
            turn = np.array(values[-3:])
            most = self.robot.model.coordinates.joints[joint].max_angle
            turn *= most / angle if (angle := np.linalg.norm(turn)) > most else 1.0
            values = [*values[:-3], *rotation.to_quaternion(rotation.exp(turn))]
        q[own] = np.clip(values, *self._bounds(joint))
        if not self.robot.loops:
            self.q = q
            return
        with contextlib.suppress(RobotPhysicsError):
            self.put(self.robot.assemble(q, hold=joint), besides=joint)

    def put(self, q: Array, besides: str | None = None) -> None:
        self.q = q
        for joint in self.by_joint.keys() - {besides}:
            for slider, value in zip(self.by_joint[joint], self._values(joint), strict=True):
                slider.value = value

    def _bounds(self, joint: str) -> tuple[Array, Array]:
        """Its own limits, narrowed by those of the joints that mimic it."""
        own = self.robot.q_slice(joint)
        return self.robot.limits.lower[own], self.robot.limits.upper[own]

    def _values(self, joint: str) -> list[float]:
        q = self.q[self.robot.q_slice(joint)]
        if len(q) > len(self.robot.v_index(joint)):
            q = np.concatenate([q[:-4], rotation.log(rotation.from_quaternion(q[-4:]))])
        return list(map(float, q))


def _joints(thing: PlacedRobot, *, is_alone: bool) -> list[Joint]:
    """The joints that get sliders. In a world, the six sliders of each loose thing would bury the rest."""
    return [joint for joint in thing.model.coordinates.joints.values() if is_alone or joint.type != "floating"]


def _ranges(joint: Joint, values: list[float], lowers: Array, uppers: Array) -> list[tuple[str, float, float]]:
    """Each slider's label and ends. Without a limit, or with one as good as none, it goes half a turn or a metre."""
    if joint.nq == joint.nv:
        parts = joint.kind.positions
        turns = [bool(s[:3].any()) for motion in joint.motions for s in motion.S]
    else:
        parts = *joint.kind.positions[:-4], "rx", "ry", "rz"
        turns = [False] * (joint.nv - 3) + [True] * 3
    ranges = []
    for part, is_turn, value, lower, upper in zip(parts, turns, values, lowers.tolist(), uppers.tolist(), strict=False):
        reach = math.pi if is_turn else 1.0
        low = lower if lower > value - 100 * reach else value - reach
        high = upper if upper < value + 100 * reach else value + reach
        ends = math.floor(min(low, value) / _STEP) * _STEP, math.ceil(max(high, value) / _STEP) * _STEP
        ranges.append((f"{joint.name}.{part}" if part else joint.name, min(ends[0], value), max(ends[1], value)))
    return ranges
