"""Colours what the rasteriser found: a sun and a sky, each with soft shadows, over planes with a grid."""

import math

import numpy as np

from torsor.arguments import Array
from torsor.collision.geoms.height_rays import field_crossing
from torsor.collision.geoms.triangle_rays import Crossing
from torsor.compiler import Buffer, Int32, Struct, Vec, compiled, compiled_loop
from torsor.rendering.pieces import GAMMA, Piece, PieceKind
from torsor.rendering.screen import NOTHING, Screen, homogeneous, projected, ray
from torsor.rendering.solids import crossing_between
from torsor.rendering.triangles import edges, placed
from torsor.spatial.compiled import clamp, norm, perpendicular, relative, unit

_TAPS = 12  # Of a shadow map, for each sample.
_LEVELS = 4096
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_SUN, _SKY, _LAMP, _GLOSS = 0.55, 0.42, 0.22, 0.16  # The lamp is at the eye, so that no face in view is black.


class Light(Struct):
    """What a light sees is lit. One whose screen has no samples casts no shadow."""

    screen: Screen
    blur: float  # The radius of a shadow's edge, in its samples.


class Setting(Struct):
    sun: Light
    sky: Light
    background: Vec
    spacing: float  # Of the grid.
    middle: Vec  # The floors fade into the background around this point,
    reach: float  # and are half gone at this distance.
    levels: Buffer[Int32]  # The byte for each light, evenly by its square root.


def new_setting(**fields: object) -> Setting:
    levels = np.round(255 * np.linspace(0, 1, _LEVELS) ** (2 / GAMMA))
    return Setting(levels=levels.astype(np.int32), **fields)


def rgb_of(pixels: Array) -> Array:
    """The bytes of red, green and blue, on a new last axis, of the pixels that `shade` wrote."""
    rgb = np.empty((*pixels.shape, 3), np.uint8)
    for channel in range(3):
        rgb[..., channel] = pixels.astype("<i4", copy=False).view(np.uint8)[..., channel::4]
    return rgb


@compiled_loop
def shade(
    screen: Screen, pieces: Buffer[Piece], setting: Setting, first: int, samples: int, pixels: Buffer[Int32]
) -> None:
    """Shades whole rows of pixels from the row `first`. Each is the mean of a square of so many samples a side."""
    width = screen.width // samples
    for row in range(len(pixels) // width):
        for column in range(width):
            total = Vec(0, 0, 0)
            for down in range((first + row) * samples, (first + row + 1) * samples):
                for across in range(column * samples, (column + 1) * samples):
                    total += _sample(screen, pieces, setting, across, down).min(Vec(1, 1, 1))
            r, g, b = (
                _byte(setting, total.x, samples),
                _byte(setting, total.y, samples),
                _byte(setting, total.z, samples),
            )
            pixels[row * width + column] = r | g << 8 | b << 16


@compiled
def _byte(setting: Setting, total: float, samples: int) -> int:
    root = math.sqrt(total) / samples if total > 0 else 0.0
    return setting.levels[int(min(root, 1.0) * (_LEVELS - 1) + 0.5)]


@compiled
def _sample(screen: Screen, pieces: Buffer[Piece], setting: Setting, column: int, row: int) -> Vec:
    k = row * screen.width + column
    if screen.piece[k] == NOTHING:
        return setting.background
    piece = pieces[screen.piece[k]]
    d_E = ray(screen, column, row)
    d_W = screen.X_WE.R @ d_E
    depth = screen.depth[k]
    point = screen.X_WE.p + depth * d_W
    twist = column * 0.7548776662 + row * 0.5698402910  # In turns. Neighbours spread their taps differently.
    if piece.kind == PieceKind.FLOOR:
        return _floor(setting, piece, point, d_W, depth / screen.focal.y, twist)
    R_WP, p_WP = piece.X_WP
    if piece.kind == PieceKind.TRIANGLES:
        corners = piece.triangles.corners[screen.triangle[k]]
        weights = abs(d_E @ edges(placed(relative(screen.X_WE, piece.X_WP), corners)))
        face = (corners.y - corners.x).cross(corners.z - corners.x)
        normal = piece.triangles.normals[screen.triangle[k]] @ weights
    else:
        face = normal = _geom_normal(piece, (screen.X_WE.p - p_WP) @ R_WP, d_W @ R_WP, depth, screen.setback)
    to_eye = -d_W / norm(d_W)
    side = 1.0 if (R_WP @ face) @ to_eye > 0 else -1.0
    return _surface(setting, piece.color, point, unit(side * (R_WP @ normal), to_eye), to_eye, twist)


@compiled
def _geom_normal(piece: Piece, eye: Vec, way: Vec, depth: float, setback: float) -> Vec:
    """Casts a short ray through a sample's point again. On top of a height field, one straight down costs less."""
    slack = 1e-7 * (depth - setback) + 1e-13 * setback
    if piece.kind == PieceKind.FIELD:
        top = field_crossing(piece.geom, eye + depth * way + Vec(0, 0, slack), Vec(0, 0, -1), Crossing(2 * slack, way))
        if top.distance < 2 * slack:
            return top.normal
    return crossing_between(piece.geom, eye, way, depth - slack, depth + slack).normal


@compiled
def _surface(setting: Setting, color: Vec, point: Vec, normal: Vec, to_eye: Vec, twist: float) -> Vec:
    """Lambert's law and Blinn's highlight."""
    to_sun = -setting.sun.screen.X_WE.R.z
    facing = max(normal @ to_sun, 0.0)
    sun = _lit(setting.sun, point, normal, twist) if facing > 0 else 0.0
    sky = 0.65 + 0.35 * (normal @ -setting.sky.screen.X_WE.R.z)
    highlight = max(normal @ unit(to_sun + to_eye, normal), 0.0) ** 40
    return color * (_SUN * sun * facing + _SKY * sky + _LAMP * abs(normal @ to_eye)) + _GLOSS * sun * highlight


@compiled
def _floor(setting: Setting, floor: Piece, point: Vec, d_W: Vec, footprint: float, twist: float) -> Vec:
    """The colour of a floor at a point.

    `footprint` is a sample's width at that depth. A slanting ray stretches it along the floor.
    """
    R = floor.X_WP.R
    p_F = (point - floor.X_WP.p) @ R
    d_F = d_W @ R
    across = footprint * math.sqrt(1 + (d_F.x / d_F.z) ** 2), footprint * math.sqrt(1 + (d_F.y / d_F.z) ** 2)
    thin = max(_line(p_F.x, setting.spacing, across[0], footprint), _line(p_F.y, setting.spacing, across[1], footprint))
    light = 0.42 + 0.36 * _lit(setting.sun, point, R.z, twist) + 0.22 * _lit(setting.sky, point, R.z, twist)
    away = (point - setting.middle) @ R
    presence = 1 / (1 + ((away.x**2 + away.y**2) / setting.reach**2) ** 2)
    return setting.background + presence * (floor.color * (light * (1 - 0.3 * thin)) - setting.background)


@compiled
def _line(x: float, spacing: float, blur: float, half_width: float) -> float:
    """How much of a sample that is `blur` wide the nearest line covers. Lines too close to tell apart fade out."""
    gap = abs(x / spacing - math.floor(x / spacing + 0.5)) * spacing
    covered = min(gap + blur / 2, half_width) - max(gap - blur / 2, -half_width)
    return max(covered, 0.0) / blur * clamp(1.5 - 6 * blur / spacing, 0.0, 1.0)


@compiled
def _lit(light: Light, point: Vec, normal: Vec, twist: float) -> float:
    """The share that the light sees of a small disc, which lies along the surface and just off it."""
    screen = light.screen
    if not screen.width:
        return 1.0
    p_E = (point - screen.X_WE.p) @ screen.X_WE.R
    texel = p_E.z / screen.focal.y
    n_E = normal @ screen.X_WE.R
    middle = projected(homogeneous(screen, p_E))
    margin = light.blur + 3
    if not (p_E.z > 0 and -margin < middle.x < screen.width + margin and -margin < middle.y < screen.height + margin):
        return 1.0
    u = perpendicular(n_E) * (light.blur * texel)
    v = n_E.cross(u)
    lifted = p_E + 1.5 * texel * n_E
    seen = 0
    c = math.cos(2 * math.pi * twist)
    s = math.sin(2 * math.pi * twist)
    for tap in range(_TAPS):
        tapped = lifted + math.sqrt((tap + 0.5) / _TAPS) * (c * u + s * v)
        at = projected(homogeneous(screen, tapped)) + Vec(0.5, 0.5, 0)
        is_inside = 0 <= at.x < screen.width and 0 <= at.y < screen.height
        if not is_inside or at.z - texel < screen.depth[int(at.y) * screen.width + int(at.x)]:
            seen += 1
        c, s = (
            c * math.cos(_GOLDEN_ANGLE) - s * math.sin(_GOLDEN_ANGLE),
            s * math.cos(_GOLDEN_ANGLE) + c * math.sin(_GOLDEN_ANGLE),
        )
    return seen / _TAPS
