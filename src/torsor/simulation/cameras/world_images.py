"""Renders a camera's images in many worlds with one call."""

import math
from typing import NamedTuple

from torsor.collision.broadphase.colliders import NONE
from torsor.compiler import Buffer, Int32, Pose, Struct, compiled_loop
from torsor.rendering.pieces import Piece
from torsor.rendering.rasterizer import rasterise
from torsor.rendering.screen import NOTHING, Screen
from torsor.rendering.shading import Setting, shade
from torsor.simulation.engine.run_loop import Run
from torsor.simulation.engine.standing_poses import place_frames
from torsor.simulation.engine.workspace import Workspace


class Carrier(NamedTuple):
    """What a piece is on."""

    link: int
    frame: int  # Or NONE, if it never moves.
    X_FP: Pose


class Images(Struct):
    """The images to take, with a row for each. An array that was not asked for is empty."""

    worlds: Buffer[int]
    poses: Buffer[Pose]  # Of the camera.
    depth: Buffer[float]
    segmentation: Buffer[Int32]
    color: Buffer[Int32]


class Stage(Struct):
    """What one thread draws a camera's images with."""

    screen: Screen
    pieces: Buffer[Piece]
    carriers: Buffer[Carrier]
    has_movers: bool
    setting: Setting


@compiled_loop
def render_images(run: Run, work: Workspace, stage: Stage, images: Images, first: int, stop: int) -> None:
    screen = stage.screen
    count = screen.width * screen.height
    for row in range(first, stop):
        if stage.has_movers:
            place_frames(run.model, run.states[images.worlds[row]], work)
        for p in range(len(stage.pieces)):
            _, frame, X_FP = stage.carriers[p]
            stage.pieces[p].X_WP = X_FP if frame == NONE else work.poses[frame] @ X_FP
        R_WC, p_WC = images.poses[row]
        screen.X_WE = Pose(R_WC, p_WC - screen.setback * R_WC.z)
        rasterise(screen, stage.pieces)
        depth = images.depth[row * count :]
        for k in range(count):
            depth[k] = math.inf if screen.piece[k] == NOTHING else screen.depth[k] - screen.setback
        for k in range(count if len(images.segmentation) else 0):
            p = screen.piece[k]
            images.segmentation[row * count + k] = NONE if p == NOTHING else stage.carriers[p].link
        if len(images.color):
            shade(screen, stage.pieces, stage.setting, 0, 1, images.color[row * count : (row + 1) * count])
