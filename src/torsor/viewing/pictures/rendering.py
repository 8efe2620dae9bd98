"""A still or an animation of a robot, a world or a recording."""

import os
from collections.abc import Callable

import numpy as np

from torsor.arguments import Array, fixed, positive
from torsor.errors import ArgumentError
from torsor.files import file_name
from torsor.limits import MAX_ANIMATION_FRAMES, MAX_ANIMATION_PIXELS, MAX_PICTURE_SIDE
from torsor.model.cameras import checked_size
from torsor.model.configurations import PerJoint, checked_positions, start_pose
from torsor.model.scene import PlacedRobot
from torsor.robot import Robot
from torsor.simulation.recording.recording import Recording, world_index
from torsor.simulation.simulation import Simulation
from torsor.viewing.paths import Paths, curves_of
from torsor.viewing.pictures.files import check_picture_file, write_gif, write_png
from torsor.viewing.pictures.studio import Shot, Studio
from torsor.viewing.scenery import Scenery, Subject
from torsor.viewing.timelines import elapsed, refuse_a_world

_STILL_SIZE, _ANIMATION_SIZE = (960, 600), (560, 350)
_HUNDREDTHS = 4  # Of a second, for each frame: GIF counts time in these.


def render(
    subject: Subject | Simulation,
    path: str | os.PathLike[str] | None = None,
    *,
    q: PerJoint | None = None,
    time: float | None = None,
    world: int = 0,
    paths: Paths | None = None,
    size: tuple[int, int] | None = None,
    azimuth: float | None = None,
    elevation: float | None = None,
    zoom: float = 1.0,
    speed: float = 1.0,
    progress: Callable[[float], None] | None = None,
) -> Array:
    """Draws a robot, a world, a simulation or a recording, with no GPU or display. Returns (height, width, 3) uint8.

    path: a .png file to save it to. A .gif has all of a recording, and the result then has an axis for the frames.
    q: the configuration in which to draw a robot.
    time: the moment of a recording to draw, in seconds. By default, its end.
    world: which one of a batch.
    paths: planned paths to draw, as `{"arm::tool": path}`.
    size: the width and the height, in pixels. By default it is 960 by 600, or 560 by 350 for a GIF.
    azimuth, elevation: the camera's direction from the scene, in radians. The azimuth is about z, from the x axis.
    zoom: a factor on the focal length. At 1, everything that moves stays in the picture.
    speed: of a GIF, as a multiple of real time. A long recording plays as much faster as it takes to fit.
    progress: a function that is called with the share that is done.
    """
    file = None if path is None else file_name(path)
    is_animated = file is not None and check_picture_file(file)
    if q is not None and not isinstance(subject, Robot):
        raise ArgumentError("q is for a Robot. Other things are drawn where they are.")
    if (is_animated or time is not None) and not isinstance(subject, Recording):
        raise ArgumentError("A .gif or a time needs a Recording. Draw anything else to a .png file.")
    if is_animated and time is not None:
        raise ArgumentError("A .gif has the whole recording. For one time, draw to a .png file.")
    size = (_ANIMATION_SIZE if is_animated else _STILL_SIZE) if size is None else checked_size(size, MAX_PICTURE_SIDE)
    shot = Shot(size, _angle(azimuth, "azimuth"), _angle(elevation, "elevation"), positive(zoom, "zoom"))
    speed = positive(speed, "speed")
    subject = subject.rollout(steps=0) if isinstance(subject, Simulation) else subject
    if not isinstance(subject, Recording):
        refuse_a_world(world)

    scenery = Scenery(subject)
    if isinstance(subject, Recording):
        t = subject.t[world_index(subject, world)]
        rows = _frames(elapsed(subject, world), speed, size) if is_animated else _nearest(t, time)
        poses = scenery.recorded_poses(subject, rows, world=world)
    elif isinstance(subject, Robot) and q is not None:
        poses = scenery.poses({subject.name: checked_positions(subject.model, q, "q", start_pose(subject.model))})[None]
    else:
        poses = scenery.poses()[None]

    is_lone_robot = [type(thing) for thing in scenery.scene.things] == [PlacedRobot]
    adds_floor = is_lone_robot and not isinstance(subject, Recording)
    studio = Studio(scenery, poses, curves_of(scenery, paths), shot, adds_floor=adds_floor)
    frames = np.empty((len(poses), size[1], size[0], 3), np.uint8)
    for k, X_WL in enumerate(poses):
        frames[k] = studio.picture(X_WL)
        if progress is not None:
            progress((k + 1) / len(poses))
    if file is not None and is_animated:
        write_gif(file, frames, _HUNDREDTHS)
    elif file is not None:
        write_png(file, frames[0])
    return frames if is_animated else frames[0]


def _angle(value: float | None, name: str) -> float | None:
    return None if value is None else float(fixed(value, name, ()))


def _nearest(t: Array, time: float | None) -> Array:
    if time is None:
        return np.array([len(t) - 1])
    if not t.min() - 1e-9 <= fixed(time, "time", ()) <= t.max() + 1e-9:
        raise ArgumentError(f"time must be within the recording, from {t.min():g} to {t.max():g} s, not {time:g}.")
    return np.array([np.abs(t - time).argmin()])


def _frames(t: Array, speed: float, size: tuple[int, int]) -> Array:
    """Rows at an even pace, with the first and the last. `t` is from zero."""
    most = min(MAX_ANIMATION_FRAMES, MAX_ANIMATION_PIXELS // (size[0] * size[1]))
    count = max(round(min(1 + float(t[-1]) / speed * 100 / _HUNDREDTHS, most)), min(len(t), 2))
    rows: Array = np.interp(np.linspace(0, t[-1], count), t, np.arange(len(t)))
    return rows.round().astype(int)
