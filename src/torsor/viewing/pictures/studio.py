"""Sets a scene's triangles under the lights and before the camera, and takes a picture for each of its poses."""

import math
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.compiler import get_threads
from torsor.compiler.lang.values import packed
from torsor.compiler.runtime.threads import share
from torsor.geometry import HeightField, Plane, PointCloud
from torsor.rendering.appearance import GROUND
from torsor.rendering.camera import axes_from, eye_for, screen_at
from torsor.rendering.pieces import GAMMA, PieceMaker
from torsor.rendering.rasterizer import rasterise
from torsor.rendering.shading import Light, new_setting, rgb_of, shade
from torsor.spatial import pose, transform_point
from torsor.viewing.paths import Curve, poses_along
from torsor.viewing.pictures.tubes import tubes
from torsor.viewing.scenery import Pen, Scenery
from torsor.viewing.tendons import TENDON_PEN, Tendons

_SAMPLES = 2  # Along a pixel's side.
_BACKGROUND = np.array([0.965, 0.972, 0.98])
_SUN = math.radians(-55), math.radians(52)  # Its azimuth from the camera's, and its elevation.
_LIGHT_DISTANCE, _LIGHT_SPAN = 30.0, 1.3  # In radii of what is framed.
_FRAMED_ROWS, _FRAMED_VERTICES = 40, 200  # Of an animation, and of a piece.
_FULL_HEIGHT = 600  # In pixels.
_BAND = 16  # The rows of pixels that a thread takes at a time.


class Shot(NamedTuple):
    size: tuple[int, int]
    azimuth: float | None
    elevation: float | None
    zoom: float


class Studio:
    """Takes pictures of a scene's shapes and tendons, and of some planned paths.

    The camera stands still, and frames the paths and all of `poses`. `adds_floor` puts one under the lowest point.
    """

    def __init__(self, scenery: Scenery, poses: Array, curves: list[Curve], shot: Shot, *, adds_floor: bool) -> None:
        pieces = [
            piece._replace(mesh=piece.shape.triangulated()) if isinstance(piece.shape, PointCloud) else piece
            for piece in scenery.visuals
        ]
        self._solids = [piece for piece in pieces if not piece.is_plane and len(piece.mesh.triangles)]
        self._planes = [piece for piece in scenery.visuals if piece.is_plane]
        self._size = shot.size
        self._tendons = Tendons(scenery)
        lines = [*self._tendons.segments(poses[0]), *(curve.points for curve in curves)]
        camera = scenery.camera(np.concatenate([poses, poses_along(scenery, curves)]), also=lines)
        points = np.vstack([self._outline(poses), *lines])
        points = points[np.linalg.norm(points - camera.target, axis=1) <= 1.01 * camera.radius]
        points = points if len(points) else camera.target + camera.radius * np.vstack([np.eye(3), -np.eye(3)])

        x, y, z = camera.position - camera.target
        azimuth = math.atan2(y, x) if shot.azimuth is None else shot.azimuth
        R_WE = axes_from(azimuth, math.atan2(z, math.hypot(x, y)) if shot.elevation is None else shot.elevation)
        focal = shot.size[1] / 2 / math.tan(camera.field_of_view / 2)
        eye = eye_for(points, R_WE, np.array(shot.size) / 2 / focal, camera.radius / 2)
        samples = _SAMPLES * shot.size[0], _SAMPLES * shot.size[1]
        self.screen = screen_at(eye, R_WE, _SAMPLES * focal * shot.zoom, samples, 1e-3 * camera.radius)

        def light(R_WL: Array, side: int, blur: float) -> Light:
            place = camera.target - _LIGHT_DISTANCE * camera.radius * R_WL[:, 2]
            screen = screen_at(place, R_WL, side / 2 * _LIGHT_DISTANCE / _LIGHT_SPAN, (side, side), camera.radius)
            return Light(screen=screen, blur=blur)

        self._setting = new_setting(
            sun=light(axes_from(azimuth + _SUN[0], _SUN[1]), int(np.clip(max(samples), 512, 2048)), 3.5),
            sky=light(axes_from(azimuth, math.pi / 2), 256, 9.0),
            background=_BACKGROUND**GAMMA,
            spacing=_round_length(camera.radius / 3),
            middle=camera.target,
            reach=2.2 * camera.radius,
        )
        # A line's width is that in the browser for a picture of the default height, and at least half of that.
        pixel = (camera.target - eye) @ R_WE[:, 2] / (focal * shot.zoom)
        self._line_radius = pixel * max(shot.size[1] / _FULL_HEIGHT, 0.5) / 2
        strokes = [stroke for curve in curves for stroke in curve.strokes(camera.radius)]
        self._path_maker = PieceMaker()
        self._paths = self._lines(self._path_maker, strokes)

        # A height field shows best with smooth normals. At so many samples, a cloud costs less as triangles.
        drawn = [*self._solids, *self._planes]
        shapes = [piece.mesh if isinstance(piece.shape, HeightField | PointCloud) else piece.shape for piece in drawn]
        floors = int(adds_floor and not self._planes)
        colors = [piece.color for piece in drawn] + [GROUND] * floors
        self._maker = PieceMaker()
        self._pieces, self._geoms = self._maker.pieces(shapes + [Plane()] * floors, colors)
        self._pieces["X_WP"] = packed(pose((0, 0, points[:, 2].min())))
        self._maker.add_normals()

    def picture(self, X_WL: Array) -> Array:
        """(height, width, 3) bytes, from each link's pose."""
        setting, pieces = self._setting, self._pieces
        width, height = self._size
        if drawn := [*self._solids, *self._planes]:
            X_WP = X_WL[[piece.link for piece in drawn]] @ [piece.pose for piece in drawn]
            pieces["X_WP"][: len(drawn)] = packed(X_WP)
        maker = PieceMaker()  # A tendon's length changes, so its triangles are made for each picture.
        tendons = self._lines(maker, [(self._tendons.segments(X_WL), TENDON_PEN)] if self._tendons else [])
        pieces = np.concatenate([self._paths, tendons, pieces], dtype=pieces.dtype)
        lit = pieces[: len(self._paths) + len(tendons) + len(self._solids)]  # A floor casts no shadow.
        views = [(self.screen, pieces), (setting["sun"]["screen"], lit), (setting["sky"]["screen"], lit)]
        pixels = np.empty((height, width), np.int32)

        def shade_band(first: int) -> None:
            shade(self.screen, pieces, setting, first, _SAMPLES, pixels[first : first + _BAND])

        _ = rasterise.address, shade.address  # They are compiled once, not by every thread.
        share(lambda k: rasterise(*views[k]), range(3), min(get_threads(), 3))
        share(shade_band, range(0, height, _BAND), get_threads())
        return rgb_of(pixels)

    def _lines(self, maker: PieceMaker, strokes: list[tuple[Array, Pen]]) -> Array:
        """A piece for each stroke. They last as long as their maker."""
        shapes = [tubes(segments, pen.pixels * self._line_radius) for segments, pen in strokes]
        pieces, _ = maker.pieces(shapes, [(*np.divide(pen.color, 255).tolist(), 1.0) for _, pen in strokes])
        pieces["X_WP"] = packed(np.eye(4))
        maker.add_normals()
        return pieces

    def _outline(self, poses: Array) -> Array:
        """A sample of the vertices, in some of the poses."""
        rows = poses[np.unique(np.linspace(0, len(poses) - 1, _FRAMED_ROWS).astype(int))]
        points = [np.zeros((0, 3))]
        for piece in self._solids:
            vertices = piece.mesh.vertices
            some = np.vstack([vertices[:: len(vertices) // _FRAMED_VERTICES + 1], vertices[vertices.argmin(axis=0)]])
            some = np.vstack([some, vertices[vertices.argmax(axis=0)]])
            points.append(transform_point((rows[:, piece.link] @ piece.pose)[:, None], some).reshape(-1, 3))
        return np.concatenate(points)


def _round_length(most: float) -> float:
    """The largest of 1, 2 and 5 times a power of ten that is no more."""
    power = 10.0 ** math.floor(math.log10(most))
    return max(factor * power for factor in (1, 2, 5) if factor == 1 or factor * power <= most)
