"""Lays the parts of a scene out as colliders."""

import copy
import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.collision.broadphase.broad_phase import fit_static, move_colliders
from torsor.collision.broadphase.colliders import NONE, Collider, Colliders, RayFilter
from torsor.collision.broadphase.space import MotionBound, Space, grow, new_space
from torsor.collision.geoms import bvh
from torsor.collision.geoms.aabb import AABB
from torsor.collision.geoms.geom import Geom
from torsor.collision.geoms.kinds import GeomKind
from torsor.collision.link_geoms import Shaped
from torsor.collision.narrowphase.mesh_code import enable_contacts, enable_distances
from torsor.collision.narrowphase.narrow_phase import find_contacts
from torsor.compiler import zeros
from torsor.compiler.lang.memory import layout
from torsor.compiler.lang.values import packed
from torsor.model.surfaces import Surface


class Mount(NamedTuple):
    """The place of a part: in a frame whose pose each pass is given, or with NONE for that, in the world."""

    frame: int
    X_FL: Array


class Arrangement:
    """`colliders`, with what Python needs to know of them. There is a mount for each part of each thing."""

    def __init__(
        self, things: Sequence[Shaped], mounts: Sequence[Mount], excluded: Iterable[tuple[str, str]] = ()
    ) -> None:
        self.parts = [part for thing in things for part in thing.parts]
        self.index = {part.name: k for k, part in enumerate(self.parts)}
        self.names = np.array(list(self.index), object)
        firsts = list(itertools.accumulate((len(thing.parts) for thing in things), initial=0))
        owners = [number for number, thing in enumerate(things) for _ in thing.parts]
        pieces = [(k, *piece) for k, part in enumerate(self.parts) for piece in part.pieces]
        pieces.sort(key=lambda piece: (mounts[piece[0]].frame != NONE, piece[1]["kind"] != GeomKind.PLANE))
        self.geoms = [geom for _, geom, _ in pieces]  # Colliders only point to them.
        self.surfaces: list[Surface] = [geometry.surface for _, _, geometry in pieces]
        self.links = np.array([k for k, _, _ in pieces], int)  # The part of each collider.

        rows = zeros(Collider, len(pieces))
        X_FC = np.reshape([mounts[k].X_FL @ geometry.pose for k, _, geometry in pieces], (-1, 4, 4))
        rows["geom"], rows["X_FC"] = [geom.address for geom in self.geoms], packed(X_FC)
        rows["frame"], rows["arm"] = [mounts[k].frame for k in self.links], _arms(self.geoms, X_FC)
        for row, (k, _, geometry) in enumerate(pieces):
            part = self.parts[k]
            first = firsts[owners[k]]
            parent = NONE if part.parent == NONE else first + part.parent
            assembly = first + part.assembly
            family = NONE if things[owners[k]].self_collision else assembly
            surface = geometry.surface
            is_inert = part.is_inert or mounts[k].frame == NONE
            cluster = first + part.cluster
            rows["filter"][row] = surface.group, surface.mask, k, cluster, parent, family, assembly, is_inert

        pairs = [
            (first + a, first + b) for thing, first in zip(things, firsts, strict=False) for a, b in thing.excluded
        ]
        pairs += [(self.index[a], self.index[b]) for a, b in excluded]
        planes = sum(geom["kind"] == GeomKind.PLANE for geom in self.geoms)
        static = int(np.sum(rows["frame"] == NONE))
        self.colliders = Colliders(all=rows, planes=planes, first_mover=static, excluded=np.unique(pair_keys(pairs)))
        self.colliders["bounds"], self.colliders["bvh"] = zeros(AABB, static), bvh.empty_bvh(static, planes)
        families = set(rows["filter"]["family"][static:].tolist())
        self.colliders["are_apart"] = len(families) == 1 and NONE not in families
        self.colliders["has_meshes"] = any(geom["kind"] == GeomKind.MESH and geom["has_hull"] for geom in self.geoms)
        self.colliders["has_self_collision"] = _has_self_collision(rows["filter"])
        enable_distances(self.geoms[:static], self.geoms[static:])
        self._without_contacts = self.geoms
        fit_static(self.colliders)

    def changed(
        self, removed: Collection[str], added: "Arrangement", excluded: Iterable[tuple[str, str]]
    ) -> "Arrangement":
        """The arrangement without the parts of these names, and with another's. All of those must stand still.

        `excluded` are the pairs that the added parts are in. The rest is copied, and no geom is made anew.
        """
        is_kept = np.array([part.name not in removed for part in self.parts], bool)
        numbers = np.append(np.cumsum(is_kept) - 1, NONE)
        ours = np.flatnonzero(is_kept[self.links])
        rows = np.concatenate([self.colliders["all"][ours], added.colliders["all"]], dtype=layout(Collider))
        for name in ("link", "cluster", "parent", "family"):
            old, new = np.split(rows["filter"][name], [len(ours)])
            old[:], new[:] = numbers[old], np.where(new == NONE, NONE, new + is_kept.sum())
        is_plane = np.append(ours < self.colliders["planes"], np.arange(len(added.links)) < added.colliders["planes"])
        order = np.lexsort((~is_plane, rows["frame"] != NONE))
        sources = np.append(ours, len(self.links) + np.arange(len(added.links)))[order].tolist()

        result = copy.copy(self)
        result.parts = [*itertools.compress(self.parts, is_kept), *added.parts]
        result.index = {part.name: k for k, part in enumerate(result.parts)}
        result.names = np.array(list(result.index), object)
        result.geoms = list(map([*self.geoms, *added.geoms].__getitem__, sources))
        result.surfaces = list(map([*self.surfaces, *added.surfaces].__getitem__, sources))
        result.links = rows["filter"]["link"][order].astype(int)
        result._without_contacts = result.geoms

        pairs = np.column_stack(np.divmod(self.colliders["excluded"], 1 << 32))
        pairs = numbers[pairs[is_kept[pairs].all(axis=1)]].tolist()
        pairs += [(result.index[a], result.index[b]) for a, b in excluded]
        planes, static = int(is_plane.sum()), int(np.sum(rows["frame"] == NONE))
        result.colliders = colliders = Colliders()
        colliders.as_array[:] = self.colliders.as_array
        colliders["all"], colliders["excluded"] = rows[order], np.unique(pair_keys(pairs))
        colliders["planes"], colliders["first_mover"] = planes, static
        colliders["bounds"], colliders["bvh"] = zeros(AABB, static), bvh.empty_bvh(static, planes)
        colliders["has_meshes"] |= added.colliders["has_meshes"]
        if any(geom["kind"] == GeomKind.MESH for geom in added.geoms):
            enable_distances(added.geoms, result.geoms[static:])
        fit_static(colliders)
        return result

    def enable_contacts(self) -> None:
        """Loads whatever code `find_contacts` needs for these geoms in particular."""
        enable_contacts(self._without_contacts)
        self._without_contacts = []

    def space_at(self, frames: Array, margin: float = 0.0, space: Space | None = None) -> Space:
        """A space, by default a new one, with its frames at these poses, and a margin for each mover."""
        space = space or new_space(self.colliders)
        motion_bounds = zeros(MotionBound, len(frames))
        motion_bounds["shift"] = margin
        motion_bounds["is_awake"] = True
        move_colliders(space, packed(frames), motion_bounds, 0.0)
        return space

    def contacts_at(self, frames: Array, margin: float, space: Space | None = None) -> Array:
        """Rows of `Contact`. A space that has served before saves time."""
        self.enable_contacts()
        space = self.space_at(frames, margin, space)
        while status := find_contacts(space):
            grow(space, status)
        found: Array = space["contacts"][: space["contact_count"]]
        return found[found["distance"] <= margin]

    def ray_filter(self, excluded: Iterable[str], also: Array | bool = False) -> RayFilter:
        """The filter that hides the parts of these names, and `also` the colliders of a mask."""
        is_excluded = np.zeros(len(self.parts), bool)
        is_excluded[[self.index[name] for name in excluded]] = True
        is_hidden = is_excluded[self.links] | also
        return RayFilter(is_hidden=is_hidden, sees_movers=not is_hidden[self.colliders["first_mover"] :].all())

    def replace_geom(self, k: int, geom: Geom) -> None:
        """Gives a collider that never moves another geom. Every space must then forget its pairs."""
        enable_distances([geom], self.geoms[self.colliders["first_mover"] :])
        if not self._without_contacts:
            enable_contacts([geom])
        self.colliders["all"]["geom"][k], self.geoms[k] = geom.address, geom
        fit_static(self.colliders)

    def links_of(self, contacts: Array) -> Array:
        """(n, 2): the parts that each is between."""
        return np.stack([self.links[contacts["a"]], self.links[contacts["b"]]], axis=-1)


def pair_keys(pairs: Sequence[tuple[int, int]]) -> Array:
    """The `pair_key` of each pair, as an array."""
    low, high = np.sort(np.array(pairs, np.int64).reshape(-1, 2)).T
    keys: Array = high << 32 | low
    return keys


def _has_self_collision(filters: Array) -> bool:
    """Whether any assembly that collides with itself has two clusters whose groups and masks let them touch."""
    kinds = set(filters[["assembly", "cluster", "group", "mask"]][filters["family"] == NONE].tolist())
    for _, members in itertools.groupby(sorted(kinds), key=lambda kind: kind[0]):
        for (_, a, group_a, mask_a), (_, b, group_b, mask_b) in itertools.combinations(members, 2):
            if a != b and group_a & mask_b and group_b & mask_a:
                return True
    return False


def _arms(shapes: Sequence[Geom], X_FC: Array) -> Array:
    """A sphere or a capsule is turned only by its core."""
    centers = np.reshape([geom["center"] for geom in shapes], (-1, 3, 1))
    cores = np.reshape([geom["half"] - geom["radius"] for geom in shapes], (-1, 3))
    arms: Array = np.linalg.norm(X_FC[:, :3, 3] + (X_FC[:, :3, :3] @ centers)[..., 0], axis=1) + np.linalg.norm(
        cores, axis=1
    )
    return arms
