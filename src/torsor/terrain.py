"""Ground for legged robots: seeded height fields of slopes, stairs, bumps and stepping stones, and grids of them.

Each generator makes a tile whose rim is at height zero, so that any two join. It has a level `platform` in the middle.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, positive, real, whole_number
from torsor.errors import ArgumentError, unknown_name
from torsor.geometry import HeightField
from torsor.limits import MAX_MESH_TRIANGLES
from torsor.model.parts import not_negative
from torsor.records import read_only

__all__ = ["Grid", "grid", "rough", "slope", "stairs", "stepping_stones"]

Kind: TypeAlias = str | Callable[[float, int], HeightField]

_ROUNDING = 1e-9  # In metres. A point that is this near an edge is on it.
_FOOTING = 0.5  # In metres: half the side of the square whose highest point is a tile's origin.


class _Tile:
    """The points of a tile. `x` and `y` are from its middle, and `inset` is the distance from its rim."""

    def __init__(self, size: ArrayLike, spacing: float, platform: float, seed: int) -> None:
        self.spacing = positive(spacing, "spacing")
        self.cells = _cells(size, self.spacing)
        half = self.cells * self.spacing / 2
        i, j = np.indices(tuple(self.cells + 1), sparse=True)
        self.x, self.y = i * self.spacing - half[0], j * self.spacing - half[1]
        self.inset = np.minimum(half[0] - np.abs(self.x), half[1] - np.abs(self.y))
        self.margin = half.min() - not_negative(platform, "platform") / 2  # From the rim to the platform.
        if self.margin <= 0:
            raise ArgumentError(f"A platform of {platform:g} m fills a tile of {2 * half.min():g} m. Make it smaller.")
        self.is_platform = np.maximum(np.abs(self.x), np.abs(self.y)) < platform / 2 + _ROUNDING * bool(platform)
        self.rng = np.random.default_rng(whole_number(seed, "seed", 0))

    def bumps(self, height: float, wavelength: float) -> Array:
        """Value noise: uniform heights on a lattice, blended smoothly. It fades out at the rim and at the platform."""
        pitch = max(positive(wavelength, "wavelength") / 2, self.spacing)
        counts = np.ceil(self.cells * self.spacing / pitch).astype(int) + 2
        noise = self.rng.uniform(-0.5, 0.5, counts) * height
        for cells in self.cells:  # Each pass blends along one axis, and turns the other to the front.
            knots, shares = np.divmod(np.arange(cells + 1) * (self.spacing / pitch), 1.0)
            knots, weights = knots.astype(int), (shares**2 * (3 - 2 * shares))[:, None]
            noise = ((1 - weights) * noise[knots] + weights * noise[knots + 1]).T
        faded: Array = np.where(self.is_platform, 0.0, noise * np.clip(self.inset / pitch, 0, 1))
        return faded

    def field(self, heights: Array) -> HeightField:
        return HeightField(np.where(self.inset < _ROUNDING, 0.0, heights), self.spacing)


def slope(
    size: ArrayLike = 8.0,
    *,
    grade: float = 0.2,
    roughness: float = 0.0,
    platform: float = 2.0,
    spacing: float = 0.1,
    seed: int = 0,
) -> HeightField:
    """Returns a `HeightField` of a pyramid that rises by `grade` metres in each, or of a pit if that is negative.

    `roughness` is the height of its bumps. As for every generator, lengths are in metres, `size` is one length or two,
    `platform` is the side of a level square in the middle, and `spacing` is the distance between the field's points.
    """
    tile = _Tile(size, spacing, platform, seed)
    heights = float(fixed(grade, "grade", ())) * np.minimum(tile.inset, tile.margin)
    return tile.field(heights + tile.bumps(not_negative(roughness, "roughness"), 4 * tile.spacing))


def stairs(
    size: ArrayLike = 8.0,
    *,
    rise: float = 0.1,
    run: float = 0.3,
    unevenness: float = 0.0,
    platform: float = 2.0,
    spacing: float = 0.1,
    seed: int = 0,
) -> HeightField:
    """Returns a `HeightField` of a pyramid of steps, or of a pit if `rise` is negative. See `slope` for the rest.

    Each tread is `run` metres deep. Each rise is off by up to `unevenness`, and is one cell wide.
    """
    tile = _Tile(size, spacing, platform, seed)
    run = _resolved(run, "run", 2 * tile.spacing)
    count = int((tile.margin + _ROUNDING) / run)
    if not count:
        raise ArgumentError(f"No step of {run:g} m fits between the rim and the platform, {tile.margin:g} m apart.")
    rises = float(fixed(rise, "rise", ())) + not_negative(unevenness, "unevenness") * tile.rng.uniform(-1, 1, count)
    steps = np.minimum((tile.inset + _ROUNDING) / run, count).astype(int)
    return tile.field(np.append(0.0, np.cumsum(rises))[steps])


def rough(
    size: ArrayLike = 8.0,
    *,
    height: float = 0.1,
    wavelength: float = 0.4,
    platform: float = 0.0,
    spacing: float = 0.1,
    seed: int = 0,
) -> HeightField:
    """Returns a `HeightField` of random bumps about `wavelength` metres apart. See `slope` for the rest.

    There is at most `height` from the lowest point to the highest.
    """
    tile = _Tile(size, spacing, platform, seed)
    return tile.field(tile.bumps(not_negative(height, "height"), wavelength))


def stepping_stones(
    size: ArrayLike = 8.0,
    *,
    stone: float = 0.5,
    gap: float = 0.2,
    depth: float = 0.5,
    unevenness: float = 0.02,
    platform: float = 2.0,
    spacing: float = 0.1,
    seed: int = 0,
) -> HeightField:
    """Returns a `HeightField` of square stones over a pit, in rows that are shifted at random.

    `stone` is a stone's side, `gap` the space between two, and `depth` the pit's, in metres. The first two are rounded
    to whole cells, and a gap has at least two. Each top is off by up to `unevenness`. See `slope` for the rest.
    """
    tile = _Tile(size, spacing, platform, seed)
    top = round(min(_resolved(stone, "stone", tile.spacing) / tile.spacing, tile.cells.max()))
    pitch = top + max(round(min(positive(gap, "gap") / tile.spacing, tile.cells.max())), 2)
    i, j = np.indices(tuple(tile.cells + 1), sparse=True)
    rows, along = np.divmod(i, pitch)
    columns, across = np.divmod(j + tile.rng.integers(pitch, size=rows.max() + 1)[rows], pitch)
    tops = not_negative(unevenness, "unevenness") * tile.rng.uniform(-1, 1, (rows.max() + 1, columns.max() + 1))
    heights = np.where((along <= top) & (across <= top), tops[rows, columns], -positive(depth, "depth"))
    return tile.field(np.where(tile.is_platform, 0.0, heights))


# Each kind's generator, and its arguments at the difficulties 0 and 1. "Up" is the way out from the middle.
_KINDS: dict[str, tuple[Callable[..., HeightField], dict[str, tuple[float, float]]]] = {
    "flat": (rough, {"height": (0.0, 0.0)}),
    "rough": (rough, {"height": (0.02, 0.15)}),
    "slope_up": (slope, {"grade": (0.0, -0.4), "roughness": (0.0, 0.03)}),
    "slope_down": (slope, {"grade": (0.0, 0.4), "roughness": (0.0, 0.03)}),
    "stairs_up": (stairs, {"rise": (-0.02, -0.18)}),
    "stairs_down": (stairs, {"rise": (0.02, 0.18)}),
    "stepping_stones": (stepping_stones, {"stone": (1.0, 0.3), "gap": (0.1, 0.3), "depth": (0.05, 0.5)}),
}


class Grid(NamedTuple):
    """Tiles of terrain side by side. They get harder along x, and have a kind for each place along y."""

    field: HeightField
    """All the tiles and their border, as one shape for a static body."""
    origins: Array
    """(levels, kinds, 3): where to stand in the middle of each tile, in the field's frame."""
    difficulties: Array
    """(levels,): the difficulty of each row of tiles, from 0 to 1."""
    kinds: tuple[Kind, ...]
    """The kind of each column of tiles, as it was given."""


def grid(
    kinds: Kind | Iterable[Kind] = ("rough", "slope_up", "slope_down", "stairs_up", "stairs_down", "stepping_stones"),
    *,
    levels: int = 8,
    difficulty: ArrayLike = (0.0, 1.0),
    size: ArrayLike = 8.0,
    spacing: float = 0.1,
    border: float = 2.0,
    seed: int = 0,
) -> Grid:
    """A tile of each kind at each of `levels` difficulties, evenly spaced over that range, within a level `border`.

    A kind is "flat", one of the default's names, or a function `f(difficulty, seed)` that gives a tile.
    """
    listed = tuple(kinds) if isinstance(kinds, Iterable) and not isinstance(kinds, str) else (kinds,)
    spacing = positive(spacing, "spacing")
    cells = _cells(size, spacing)
    makers = [_maker(kind, cells * spacing, spacing) for kind in listed]
    ends = fixed(difficulty, "difficulty", (2,))
    if not makers or ends.min() < 0 or ends.max() > 1:
        raise ArgumentError("A grid needs at least one kind, and a range of difficulty within 0 to 1.")
    counts = whole_number(levels, "levels", 1, MAX_MESH_TRIANGLES), len(makers)
    edge = math.ceil(min(not_negative(border, "border") / spacing - _ROUNDING, MAX_MESH_TRIANGLES))
    heights = np.zeros(tuple(_cells((cells * counts + 2 * edge) * spacing, spacing) + 1))
    difficulties = np.linspace(ends[0], ends[1], counts[0])
    seeds = np.random.default_rng(whole_number(seed, "seed", 0)).integers(2**62, size=counts)
    origins = np.zeros((*counts, 3))
    middle = tuple(np.abs(np.arange(n + 1) - n / 2) <= max(_FOOTING / spacing, 0.5) for n in cells)
    for level, column in np.ndindex(counts):
        tile = makers[column](float(difficulties[level]), int(seeds[level, column]))
        shape = tuple((cells + 1).tolist())
        if not isinstance(tile, HeightField) or tile.heights.shape != shape or tile.spacing != (spacing, spacing):
            raise ArgumentError(f"A tile must be a HeightField of {shape} points, {spacing:g} m apart, not {tile!r}.")
        i, j = corner = edge + cells * (level, column)
        heights[i : i + shape[0], j : j + shape[1]] = tile.heights
        origins[level, column] = *((corner + cells / 2) * spacing), tile.heights[np.ix_(*middle)].max()
    return Grid(HeightField(heights, spacing), read_only(origins), read_only(difficulties), listed)


def _maker(kind: Kind, size: Array, spacing: float) -> Callable[[float, int], HeightField]:
    if callable(kind):
        return kind
    if not isinstance(kind, str) or kind not in _KINDS:
        raise unknown_name("kind of terrain", kind, _KINDS)
    generator, ranges = _KINDS[kind]

    def make(difficulty: float, seed: int) -> HeightField:
        options = {name: easy + difficulty * (hard - easy) for name, (easy, hard) in ranges.items()}
        options |= {} if generator is rough else {"platform": size.min() / 4}
        return generator(size, spacing=spacing, seed=seed, **options)

    return make


def _cells(size: ArrayLike, spacing: float) -> Array:
    """How many cells there are along x and y, in one length or two."""
    sides = real(size, "size")
    cells = [positive(side, "size") / spacing for side in fixed(sides if sides.ndim else [sides] * 2, "size", (2,))]
    if min(cells) < 2 or 2 * (cells[0] + 1) * (cells[1] + 1) > MAX_MESH_TRIANGLES:
        raise ArgumentError(
            f"That size and spacing give {cells[0]:.3g} by {cells[1]:.3g} cells. There must be at least 2 each way, "
            f"and at most {MAX_MESH_TRIANGLES // 2:,} points."
        )
    return np.round(cells).astype(int)


def _resolved(value: float, name: str, least: float) -> float:
    if (number := positive(value, name)) < least - _ROUNDING:
        raise ArgumentError(f"A {name} of {number:g} m is under the {least:g} m that this spacing can show.")
    return number
