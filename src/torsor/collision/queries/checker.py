"""Checks a robot's configurations against itself and its surroundings."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, fixed, real
from torsor.collision.arrangement import Arrangement, Mount, pair_keys
from torsor.collision.broadphase.colliders import NONE
from torsor.collision.initial_poses import ROUNDING_OVERLAP, excluded_by, link_poses
from torsor.collision.joined_links import ready
from torsor.collision.link_geoms import MISSING, Shaped
from torsor.collision.queries.attached_bodies import Hold, take_hold
from torsor.collision.queries.checker_kinematics import kinematics_of
from torsor.collision.queries.margins import RESTING, Margins, checked_margins, rigid_sets
from torsor.collision.queries.nearest_pair import Nearest, Query, Roles, leeway_of, nearest_pairs
from torsor.collision.queries.obstacles import moved, obstacle
from torsor.collision.queries.results import Clearance
from torsor.collision.queries.shape_queries import checked_reach, hit_of
from torsor.collision.queries.steady_pairs import NONE_STEADY, SAMPLES, SteadyPairs, steady_pairs
from torsor.compiler import Pool, zeros
from torsor.compiler.lang.memory import table
from torsor.compiler.lang.values import unpacked
from torsor.compiler.runtime.threads import in_blocks
from torsor.compiler.trace import Traced
from torsor.dynamics.tree import WORLD, Anchor
from torsor.errors import ArgumentError, ModelError, unknown_name
from torsor.model.coordinates import name_list
from torsor.model.groups import joints_named, tied
from torsor.model.scene import PairRule, PlacedRobot, Thing, link_names, links_called
from torsor.robot import Robot, kernels_of
from torsor.robot.robot import Names

Moving: TypeAlias = tuple[int, ...] | None  # Entries of `v`, or all of them.

_ROWS_AT_A_TIME = 256


class Checker:
    """One robot of a world, among everything else as it stood. Get one from `World.checker` or `Simulation.checker`.

    It never changes, and may be used from many threads: a change to the scene gives another. `q` may have any leading
    axes. Given `joints`, a pair that those cannot move is left out of a distance, and one that they cannot bring nearer
    has no margin.
    """

    robot: Robot
    """The robot as it is placed in the world. Each `q` is one of its configurations, (..., nq)."""

    def __init__(
        self,
        robot: PlacedRobot,
        things: Sequence[Thing],
        shapes: Sequence[Shaped],
        excluded: Sequence[tuple[str, str]],
        holds: Sequence[Hold] = (),
    ) -> None:
        _refuse_missing(shapes)
        self._placed = robot
        self._things = {thing.name: (thing, own) for thing, own in zip(things, shapes, strict=True)}
        self._excluded = list(excluded)
        self._holds = tuple(holds)
        self._kinematics = kinematics_of(robot.model)
        self.robot = self._kinematics.robot
        tree = kernels_of(self.robot).tree
        carried = {hold.body: [hold.anchor] for hold in holds} | {robot.name: list(map(tree.anchor, tree.links))}
        anchors = (a for t in things for a in carried.get(t.name) or (Anchor(WORLD, X) for X in link_poses(t)))
        mounts = [Mount(NONE if body == WORLD else body, X_BL) for body, X_BL in anchors]
        gripped = [(hold.body, link) for hold in holds for link in hold.links]
        self._arrange(Arrangement(shapes, mounts, [*excluded, *gripped]))

    def __reduce__(self) -> tuple[Any, ...]:
        return _remade, (self._placed, [thing for thing, _ in self._things.values()], self._excluded, self._holds)

    def __repr__(self) -> str:
        return f"<Checker of {self.robot.name!r}: {len(self._arrangement.links)} shapes>"

    # Changes to the scene

    def holding(self, body: str, frame: str, q: ArrayLike) -> "Checker":
        """A checker in which a body goes with a frame of the robot, which took hold of it where it stands, at `q`.

        The links that are within 5 mm of it then are its grip, and do not collide with it.
        """
        things, shapes = zip(*self._things.values(), strict=True)
        q = fixed(q, "q", (self.robot.nq,))
        hold = take_hold(self._placed._replace(q=q), things, shapes, self._holds, body, frame)
        return Checker(self._placed, things, shapes, self._excluded, (*self._holds, hold))

    def adding(self, name: str, shape: Any, pose: ArrayLike | None = None, *, exclude: Names = ()) -> "Checker":
        """A checker with one more obstacle at `pose`: a shape, a `PointCloud`, or a list of shapes and (shape, pose).

        It never touches the robots, bodies and links in `exclude`.
        """
        things = {key: thing for key, (thing, _) in self._things.items()}
        body = obstacle(name, shape, pose, {*things, *self._arrangement.index})
        pairs = [(name, link) for other in name_list(exclude, "link") for link in links_called(things, other)]
        shapes = ready(body)
        _refuse_missing([shapes])
        return self._with(name, (body, shapes), [*self._excluded, *pairs])

    def moving(self, name: str, pose: ArrayLike | None = None, *, q: Any = None) -> "Checker":
        """A checker in which a body is at `pose`, and is let go of if it was held. For another robot, give its `q`."""
        thing, shapes = self._other(name)
        return self._with(name, (moved(thing, pose, q), shapes), self._excluded)

    def removing(self, name: str) -> "Checker":
        """A checker without a body, a point cloud or another robot."""
        gone = set(link_names(self._other(name)[0]))
        return self._with(name, None, [pair for pair in self._excluded if gone.isdisjoint(pair)])

    def _other(self, name: str) -> tuple[Thing, Shaped]:
        if not isinstance(name, str) or name not in self._things:
            raise unknown_name("body or robot", name, self._things.keys() - {self._placed.name})
        if name == self._placed.name:
            raise ArgumentError(f"\"{name}\" is the checker's own robot, which goes wherever a query's q says.")
        return self._things[name]

    def _with(self, name: str, new: tuple[Thing, Shaped] | None, excluded: list[tuple[str, str]]) -> "Checker":
        """The checker with a thing in place of any that has its name. Only the table of colliders is laid out anew."""
        things = {key: entry for key, entry in (self._things | {name: new}).items() if entry is not None}
        if any(hold.body == name for hold in self._holds):
            holds = [hold for hold in self._holds if hold.body != name]
            listed, shapes = zip(*things.values(), strict=True)
            return Checker(self._placed, listed, shapes, excluded, holds)
        gone = set(link_names(self._things[name][0]) if name in self._things else ())
        added = Arrangement([new[1]], [Mount(NONE, X) for X in link_poses(new[0])]) if new else Arrangement([], [])
        pairs = [pair for pair in excluded if not added.index.keys().isdisjoint(pair)]
        checker = object.__new__(Checker)
        vars(checker).update(vars(self), _things=things, _excluded=excluded)
        checker._arrange(self._arrangement.changed(gone, added, pairs))
        return checker

    def _arrange(self, arrangement: Arrangement) -> None:
        self._arrangement = arrangement
        self._names = np.append(arrangement.names[arrangement.links], [None])
        self._frames = np.append(arrangement.colliders["all"]["frame"], NONE)
        is_own = np.zeros(len(arrangement.parts), bool)
        is_own[[arrangement.index[name] for name in (*link_names(self._placed), *(h.body for h in self._holds))]] = True
        self._is_own = is_own[arrangement.links]
        self._roles: dict[tuple[Moving, float], Roles] = {}
        self._steady = NONE_STEADY
        new_space = functools.partial(arrangement.space_at, self._kinematics.start)
        self._spaces = Pool(new_space)
        self._contact_spaces = Pool(new_space)  # Their BVHs are rebuilt, which would change a search's ties.

    # Queries

    def collides(
        self, q: ArrayLike, *, margin: float = 0.0, self_margin: float | None = None, joints: Names | None = None
    ) -> Array:
        """Whether any two shapes overlap at `q`, or are nearer than `margin` metres. It stops at the first such pair.

        Between the robot's own links, and what it holds, the margin is `self_margin` if that is given.
        """
        return too_near(self, q, checked_margins(margin, self_margin), self._moving(joints))

    def distance(self, q: ArrayLike, *, max_distance: float = math.inf, joints: Names | None = None) -> Array:
        """The least signed distance in metres between shapes that may touch, or `max_distance` if that is less."""
        query = Query(checked_reach(max_distance), -math.inf, 0.0, 0.0, math.inf)
        _, found = self._nearest(q, query, self._roles_for(self._moving(joints)))
        distances: Array = found["gap"]["distance"].copy()[()]
        return distances

    def gradient(self, q: ArrayLike, *, max_distance: float = math.inf, joints: Names | None = None) -> Array:
        """(nv,): the gradient of `distance`, along `robot.integrate`.

        Where two pairs are equally near, it is one of theirs.
        """
        return self.clearance(q, max_distance=max_distance, joints=joints).gradient

    def clearance(self, q: ArrayLike, *, max_distance: float = math.inf, joints: Names | None = None) -> Clearance:
        """Returns a `Clearance`: the distance and its gradient from one search, with the pair that they belong to."""
        query = Query(checked_reach(max_distance), -math.inf, 0.0, 0.0, math.inf)
        rows, found = self._nearest(q, query, self._roles_for(self._moving(joints)))
        hit = hit_of(found["gap"])
        a, b = found["a"], found["b"]
        gradient = self._kinematics.gradient(rows, self._frames[a], self._frames[b], hit.point_a, hit.normal)
        return Clearance(hit.distance, gradient, *hit[1:], self._names[np.stack([a, b], axis=-1)])

    def _moving(self, joints: Names | None) -> Moving:
        if joints is None:
            return None
        robot = self.robot
        return tuple(sorted(robot.v_index(tied(robot.model, joints_named(robot.model, joints))).tolist()))

    def _roles_for(self, moving: Moving, margin: float = 0.0) -> Roles:
        steady = steady_within(self, margin) if moving is not None and margin > RESTING else NONE_STEADY
        if (roles := self._roles.get((moving, steady.reach))) is None:
            sets = rigid_sets(kernels_of(self.robot).tree, moving)[self._frames[:-1]]
            roles = Roles(is_own=self._is_own, rigid_set=sets, steady=steady.keys, floors=steady.floors)
            self._roles[moving, steady.reach] = roles
        return roles

    def _nearest(self, q: ArrayLike, query: Query, roles: Roles) -> tuple[Array, Array]:
        given = real(q, "q", (self.robot.nq,))
        if isinstance(given, Traced):
            raise ArgumentError("A collision check searches, and cannot be traced.")
        batch = given.shape[:-1]
        rows = given.reshape(math.prod(batch), self.robot.nq)
        found = zeros(Nearest, math.prod(batch))
        queries = table(Query, [query])

        def search(block: slice) -> None:
            poses = self._kinematics.poses(rows[block])
            if not np.isfinite(poses).all():
                row = block.start + int(np.argmin(np.isfinite(poses).all(axis=(1, 2, 3))))
                where = f" in row {list(map(int, np.unravel_index(row, batch)))}" if batch else ""
                raise ArgumentError(f"q must be finite, but{where} it is {rows[row].tolist()}.")
            space = self._spaces.take()
            nearest_pairs(space, poses, roles, queries, found[block])
            self._spaces.give_back(space)

        in_blocks(search, len(rows), _ROWS_AT_A_TIME)
        return given, found.reshape(batch)


class Contents(NamedTuple):
    """What a checker is made of, for searches that have checks of their own."""

    arrangement: Arrangement
    names: Array  # Of each collider's link.
    holds: tuple[Hold, ...]
    is_own: Array  # Whether each collider is a part of the robot, or of what it holds.


def contents_of(checker: Checker) -> Contents:
    return Contents(checker._arrangement, checker._names, checker._holds, checker._is_own)


def steady_within(checker: Checker, reach: float) -> SteadyPairs:
    """The steady pairs, for margins up to `reach`."""
    steady = checker._steady
    if reach > max(steady.reach, RESTING):
        frames = checker._kinematics.poses(checker.robot.random_configuration(0, size=SAMPLES))
        steady = checker._steady = steady_pairs(checker._arrangement, frames, reach)
    return steady


def too_near(checker: Checker, q: ArrayLike, margins: Margins, moving: Moving, *, still: float = -RESTING) -> Array:
    """Whether any pair is within its margin. That of a pair that stays as it is, is `still`."""
    widest = max(*margins, still)
    query = Query(
        widest - ROUNDING_OVERLAP, widest - ROUNDING_OVERLAP, *(widest - margin for margin in (*margins, still))
    )
    found: Array = checker._nearest(q, query, checker._roles_for(moving, widest))[1]["a"] != NONE
    return found


def tightest_pair(checker: Checker, q: Array, margins: Margins, moving: Moving) -> tuple[str, str, float]:
    """The names and the distance of the pair that is deepest within its margin, for one q that is `too_near`."""
    query = Query(max(margins), -math.inf, *(max(margins) - margin for margin in (*margins, -RESTING)))
    roles = checker._roles_for(moving, max(margins))
    found = checker._nearest(q, query, roles)[1]
    a, b = int(found["a"]), int(found["b"])
    return checker._names[a], checker._names[b], float(found["gap"]["distance"]) - leeway_of(roles, query, a, b)


def near_points(checker: Checker, q: Array, reach: float, moving: Moving) -> tuple[Array, Array, Array]:
    """The distances and gradients of the points within `reach` of pairs that move, and which are the robot's own."""
    space = checker._contact_spaces.take()
    found = checker._arrangement.contacts_at(unpacked(checker._kinematics.poses(q)), reach, space)
    checker._contact_spaces.give_back(space)
    roles = checker._roles_for(moving, reach)
    sets = roles["rigid_set"]
    found = found[sets[found["a"]] != sets[found["b"]]]
    if len(roles["steady"]):
        found = found[~np.isin(pair_keys(found[["a", "b"]].tolist()), roles["steady"])]
    a, b = checker._frames[found["a"]], checker._frames[found["b"]]
    gradients = checker._kinematics.gradient(q, a, b, found["point"], found["normal"])
    return found["distance"], gradients, checker._is_own[found["a"]]


def checker_among(name: str, things: Sequence[Thing], shapes: Sequence[Shaped], rules: Sequence[PairRule]) -> Checker:
    """The checker of the robot that has this name."""
    robots = {thing.name: thing for thing in things if isinstance(thing, PlacedRobot)}
    if not isinstance(name, str) or name not in robots:
        raise unknown_name("robot", name, robots)
    return Checker(robots[name], things, shapes, excluded_by(rules, {thing.name: thing for thing in things}))


def _refuse_missing(shapes: Sequence[Shaped]) -> None:
    for finding in (finding for thing in shapes for finding in thing.findings if finding.code == MISSING):
        raise ModelError(f"A check would miss collisions, since {finding.message}")


def _remade(
    robot: PlacedRobot, things: Sequence[Thing], excluded: Sequence[tuple[str, str]], holds: Sequence[Hold]
) -> Checker:
    return Checker(robot, things, list(map(ready, things)), excluded, holds)
