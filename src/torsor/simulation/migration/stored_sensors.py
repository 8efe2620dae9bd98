"""Finds which of a simulation's sensors each one in a snapshot of version 1 or 2 has become.

MJCF's gyro and accelerometer on one site were one IMU with the name of the first, and likewise other halves.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from torsor.model.scene import SEPARATOR
from torsor.model.sensors import Sensor
from torsor.simulation.build.layout import Layout
from torsor.simulation.migration.stored_things import other_simulation


class Share(NamedTuple):
    """The part of a stored sensor that a file's sensor has."""

    stored_type: str
    width: int  # Of the stored sensor.
    channels: Sequence[int]
    reads_alike: bool = True


_SHARES = {
    "gyro": Share("imu", 6, range(3)),
    "accelerometer": Share("imu", 6, range(3, 6)),
    "torque": Share("force_torque", 6, range(3)),
    "force": Share("force_torque", 6, range(3, 6)),
    "joint_velocity": Share("encoder", 1, (), reads_alike=False),
    "touch": Share("contact", 3, (2,), reads_alike=False),
    "rangefinder": Share("range", 1, (0,), reads_alike=False),
}


class SensorPlaces:
    """For each of the simulation's sensors and channels, its index among the stored ones, or -1.

    `is_stale` marks the sensors for which the snapshot has no readings.
    """

    def __init__(self, layout: Layout, names: Sequence[str]) -> None:
        self._layout = layout
        self._numbers = {name: k for k, name in enumerate(layout.sensors)}
        self.sensors = np.full(len(layout.sensors), -1)
        self.channels = np.full(layout.sizes["channels"], -1)
        self.is_stale = np.ones(len(layout.sensors), bool)
        self.width = 0
        free = {name: each.sensor for name, each in layout.sensors.items()}
        found = {name: free.pop(name) for name in names if name in free}
        for name in names:
            if name not in found and (renamed := next((s for s in free.values() if _was_called(s, name)), None)):
                found[name] = free.pop(renamed.name)
        for index, name in enumerate(names):
            if name in found:
                half = next((other for other in free.values() if self._are_halves(found[name], other)), None)
                self._place(index, [found[name], *([free.pop(half.name)] if half else [])])
            elif any(finding.code == "ignored" and finding.severity == "warning" for finding in layout.scene.findings):
                self.width += 1  # A rangefinder with other data than its distance, which the reader leaves out.
            else:
                raise other_simulation("sensors")
        if any(sensor.file is None for sensor in free.values()):
            raise other_simulation("sensors")

    def _share(self, sensor: Sensor) -> Share:
        if sensor.file is not None and sensor.type in _SHARES:
            return _SHARES[sensor.type]
        width = len(self._layout.sensors[sensor.name].labels)
        return Share(
            sensor.type,
            width,
            range(width),
            reads_alike=not (sensor.is_reaction or (sensor.type == "contact" and sensor.own)),
        )

    def _are_halves(self, first: Sensor, second: Sensor) -> bool:
        if first.file is None or second.file is None or first.type == second.type or first.on != second.on:
            return False
        is_one_kind = self._share(first).stored_type == self._share(second).stored_type
        return is_one_kind and np.array_equal(first.pose, second.pose)

    def _place(self, index: int, sensors: list[Sensor]) -> None:
        for sensor in sensors:
            share = self._share(sensor)
            if share.channels:
                self.channels[self._layout.channels[sensor.name]] = self.width + np.array(share.channels)
                self.sensors[self._numbers[sensor.name]] = index
                self.is_stale[self._numbers[sensor.name]] = not share.reads_alike
        self.width += self._share(sensors[0]).width


def _was_called(sensor: Sensor, name: str) -> bool:
    """Whether a file's sensor had this name, in another thing or, if the file gives it none, after another type."""
    own = sensor.name.rpartition(SEPARATOR)[2]
    former = own
    if sensor.type in _SHARES:
        former = re.sub(rf"_{sensor.type}(_\d+)?$", rf"_{_SHARES[sensor.type].stored_type}\1", own)
    return sensor.file is not None and name.rpartition(SEPARATOR)[2] in (own, former)
