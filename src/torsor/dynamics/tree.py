"""A model as the algorithms see it: one body for each elementary motion, with welded links merged."""

import dataclasses
import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.compiler.trace import is_traced, known, zeros_for
from torsor.errors import ModelError, unknown_name
from torsor.limits import MAX_ESTIMATED_OPERATIONS
from torsor.model import Coupling, Joint, Link, Model, Tendon
from torsor.model.coordinates import Place
from torsor.model.loops import LOOP_ROWS
from torsor.model.motions import Motion, Weld
from torsor.model.tendons import Branch
from torsor.spatial import spatial_inertia, transform_inertia

WORLD = -1  # The number of the body that never moves.


class Passive(NamedTuple):
    """A motion's own forces, with a number for each of its velocities."""

    damping: Array
    friction: Array
    stiffness: Array
    spring_reference: Array
    load_friction: Array
    stiction: Array
    stribeck_velocity: Array


@dataclass(frozen=True, eq=False)
class Body:
    joint: str
    parent: int
    X_PJ: Array  # The joint's frame in the parent body.
    motion: Motion
    q: slice  # A mimic joint has its leader's.
    v: slice
    multiplier: float
    offset: float
    is_follower: bool
    S: Array  # (nv, 6): the body's motion for a unit of each entry of `v[body.v]`, the multiplier included.
    passive: Passive
    inertia: Array  # (6, 6), of all the links that move as one with it.

    def position(self, q: Array) -> Array:
        """The motion's own coordinates."""
        return self.multiplier * q[self.q] + self.offset if self.is_follower else q[self.q]


class Anchor(NamedTuple):
    """The place of a frame: its body, and its pose in that."""

    body: int
    X_BF: Array


class Closure(NamedTuple):
    """A loop between two frames. `rows` is its place among the errors of all the loops."""

    name: str
    rows: slice
    type: str
    first: Anchor
    second: Anchor
    axis: Array


class Gearing(NamedTuple):
    """A coupling: the sum of joints' positions, each times its factor, is `offset`."""

    name: str
    rows: slice
    terms: tuple[tuple[Place, float], ...]
    offset: float


class PlacedTendon(NamedTuple):
    """A tendon, with its joints' coordinates in place of their names. `Tendon` says what the numbers are."""

    name: str
    terms: tuple[tuple[Place, float], ...]
    gears: Array  # (nv,): what a unit of each velocity adds to the rate of those terms.
    branches: tuple[Branch, ...]
    offset: float
    stiffness: float
    rest_length: Array
    damping: float
    friction: float
    armature: float


class Lift(NamedTuple):
    """The part of a body that gravity does not pull: `share` of its whole inertia, and `inertia` besides.

    The share is kept apart so that a weightless body stays so when its inertia is replaced.
    """

    body: int
    share: float
    inertia: Array


@dataclass(frozen=True, eq=False)
class Tree:
    """Every body comes after its parent."""

    nq: int
    nv: int
    bodies: tuple[Body, ...]
    links: tuple[str, ...]
    frames: dict[str, Anchor]
    fixed_inertia: Array  # Of the links welded to the world, in the world's frame.
    gravity: Array
    armature: Array  # (nv,), with that of mimic joints reflected onto their leaders.
    actuated: Array  # (nv,), true or false.
    loops: tuple[Closure | Gearing, ...]  # Only `loop_constraints` and `closed_loop` know of them.
    lifts: tuple[Lift, ...] = ()
    is_regrouped: bool = False  # Then a body's inertia is not its own: see `regrouping`.
    tendons: tuple[PlacedTendon, ...] = ()  # A robot's queries have them. A simulation has rows for them instead.

    @property
    def rotors(self) -> list[PlacedTendon]:
        """The tendons that have an armature. Each adds armature·gears·gearsᵀ to the mass matrix."""
        return [tendon for tendon in self.tendons if tendon.armature]

    def armature_times(self, a: Array) -> Array:
        """(nv,): the joint forces that the joints' and the tendons' armature take, for the acceleration `a`."""
        return sum((r.armature * (r.gears @ a) * r.gears for r in self.rotors), self.armature * a)

    def armature_matrix(self, like: Array) -> Array:
        """(nv, nv): the armature's part of the mass matrix. It is traced if `like` is."""
        M = np.zeros_like(like, shape=(self.nv, self.nv))
        M[np.diag_indices(self.nv)] = self.armature
        return sum((r.armature * np.outer(r.gears, r.gears) for r in self.rotors), M)

    def lifted_inertias(self) -> dict[int, Array]:
        """The part of each body's inertia that gravity does not pull, for the bodies that have one."""
        return {
            body: share * (self.fixed_inertia if body == WORLD else self.bodies[body].inertia) + inertia
            for body, share, inertia in self.lifts
        }

    def anchor(self, frame: str) -> Anchor:
        if frame not in self.frames:
            raise unknown_name("frame", frame, self.frames)
        return self.frames[frame]

    def ancestry(self, body: int) -> Iterator[int]:
        """The body, its parent, and so on up to the world, which is left out."""
        while body != WORLD:
            yield body
            body = self.bodies[body].parent

    def support(self, frames: Iterable[str]) -> list[int]:
        """The bodies that move any of the frames, parents first."""
        return self.lineage(self.anchor(frame).body for frame in frames)

    def lineage(self, bodies: Iterable[int]) -> list[int]:
        """The bodies and all that carry them, parents first."""
        found: set[int] = set()
        for body in bodies:
            for i in self.ancestry(body):
                if i in found:
                    break
                found.add(i)
        return sorted(found)

    @property
    def loop_rows(self) -> int:
        return int(self.loops[-1].rows.stop) if self.loops else 0

    @property
    def has_followers(self) -> bool:
        return any(body.is_follower for body in self.bodies)

    @cached_property
    def depths(self) -> dict[int, int]:
        """How many velocities move each body."""
        depths = {WORLD: 0}
        for i, body in enumerate(self.bodies):
            depths[i] = depths[body.parent] + len(body.S)
        return depths

    @cached_property
    def twins(self) -> dict[int, tuple[int, int]]:
        """The bodies of like limbs that hang from one body: each one's like in the first limb, and its limb."""
        children: dict[int, list[int]] = defaultdict(list)
        builds: dict[int, int] = {}
        for i, body in reversed(list(enumerate(self.bodies))):
            builds[i] = hash((*(body.S != 0).flat, *(builds[child] for child in children[i])))
            children[body.parent].insert(0, i)
        twins: dict[int, tuple[int, int]] = {}
        for parent in range(WORLD, len(self.bodies)):
            if parent in twins:
                role, limb = twins[parent]
                twins |= {child: (like, limb) for child, like in zip(children[parent], children[role], strict=True)}
                continue
            limbs: dict[int, list[int]] = defaultdict(list)
            for child in children[parent]:
                limbs[builds[child]].append(child)
            twins |= {i: (like[0], limb) for like in limbs.values() if len(like) > 1 for limb, i in enumerate(like)}
        return twins

    @cached_property
    def digest(self) -> str:
        """Differs for any two trees on which an algorithm could differ."""
        return hashlib.sha256(repr(_plain(self)).encode()).hexdigest()

    def check_size(self, what: str, operations: int) -> None:
        """Refuses an algorithm that grows faster than the robot, given an estimate, before any of it is traced."""
        if operations > MAX_ESTIMATED_OPERATIONS:
            raise ModelError(
                f"{what} of this robot ({self.nv:,} degrees of freedom) would take about {operations:,} operations, "
                f"and the limit is {MAX_ESTIMATED_OPERATIONS:,}. Lock the joints that you do not need; inverse "
                "dynamics, and forward dynamics without mimic joints, have no such limit."
            )


def build_tree(model: Model, *, merge: bool = True) -> Tree:
    """The tree of a model. Without `merge`, a link on a fixed joint keeps a body of its own."""
    coordinates = model.coordinates
    anchors: dict[str | None, Anchor] = dict.fromkeys((None, model.links[0].name), Anchor(WORLD, model.placement))
    bodies: list[Body] = []
    armature = zeros_for([joint.armature for joint in model.joints], coordinates.nv)
    for joint in model.joints:
        parent, X_PF = anchors[joint.parent]
        anchors[joint.child] = Anchor(parent, _snapped(X_PF @ joint.pose))
        if joint.nv or not merge:
            place = coordinates.places.get(joint.name, Place(joint.name, slice(0, 0), slice(0, 0)))
            bodies += _bodies_of(joint, place, anchors[joint.child], len(bodies))
            anchors[joint.child] = Anchor(len(bodies) - 1, np.eye(4))
            armature[place.v] += place.multiplier**2 * joint.armature

    frames = {link.name: anchors[link.name] for link in model.links}
    links = tuple(frames)
    inertias = _merged_inertias(model, list(frames.values()), len(bodies))
    for frame in model.frames:
        frames[frame.name] = Anchor(frames[frame.link].body, _snapped(frames[frame.link].X_BF @ frame.pose))
    bodies = [dataclasses.replace(body, inertia=known(inertias[i])) for i, body in enumerate(bodies)]
    actuated = np.isin(coordinates.owners(), model.actuated_joints)
    loops = tuple(_loops_of(model, anchors))
    nq, nv = coordinates.nq, coordinates.nv
    lifts = _lifts(model, [frames[link] for link in links], len(bodies))
    return Tree(nq, nv, tuple(bodies), links, frames, inertias[WORLD], model.gravity, armature, actuated, loops, lifts)


def with_tendons(tree: Tree, model: Model) -> Tree:
    """A model's tree, with that model's tendons."""
    return dataclasses.replace(tree, tendons=tuple(placed_tendon(model, tendon) for tendon in model.tendons))


def placed_tendon(model: Model, tendon: Tendon) -> PlacedTendon:
    terms = tuple((model.coordinates.places[joint], gear) for joint, gear in tendon.gears.items())
    gears = np.zeros(model.coordinates.nv)
    for place, gear in terms:
        gears[place.v] += gear * place.multiplier
    return PlacedTendon(tendon.name, terms, gears, *(getattr(tendon, name) for name in PlacedTendon._fields[3:]))


def _lifts(model: Model, anchors: list[Anchor], count: int) -> tuple[Lift, ...]:
    """What gravity does not pull of each body. A body's `share` is that of its heaviest link."""
    placed = sorted(zip(model.links, anchors, strict=True), key=lambda pair: _weight(pair[0]))
    lifted = sorted({anchor.body for link, anchor in placed if _weight(link) and link.gravity_scale != 1})
    if not lifted:
        return ()
    shares = {anchor.body: 1 - link.gravity_scale for link, anchor in placed}
    rest = [1 - link.gravity_scale - shares[anchor.body] for link, anchor in zip(model.links, anchors, strict=True)]
    inertias = _merged_inertias(model, anchors, count, np.array(rest)[:, None, None])
    return tuple(Lift(body, shares[body], inertias[body]) for body in lifted)


def _weight(link: Link) -> float:
    return math.inf if is_traced(link.mass) else link.mass


def _loops_of(model: Model, links: dict[str | None, Anchor]) -> Iterator[Closure | Gearing]:
    rows = slice(0, 0)
    for loop in model.loops:
        if isinstance(loop, Coupling):
            rows = slice(rows.stop, rows.stop + 1)
            terms = tuple((model.coordinates.places[joint], factor) for joint, factor in loop.terms.items())
            yield Gearing(loop.name, rows, terms, loop.offset)
        else:
            rows = slice(rows.stop, rows.stop + LOOP_ROWS[loop.type])
            ends = (links[loop.first], loop.pose), (links[loop.second], loop.second_pose)
            first, second = (Anchor(body, _snapped(X_BL @ X_LF)) for (body, X_BL), X_LF in ends)
            yield Closure(loop.name, rows, loop.type, first, second, loop.axis)


def _bodies_of(joint: Joint, place: Place, start: Anchor, number: int) -> Iterator[Body]:
    """A massless body for each of the joint's motions, numbered from `number`."""
    parent, X_PJ = start
    q, v = 0, 0
    for i, motion in enumerate(joint.motions or (Weld(),), start=number):
        S = motion.S
        nq, nv = len(motion.neutral), len(S)
        yield Body(
            joint=joint.name,
            parent=parent,
            X_PJ=X_PJ,
            motion=motion,
            q=slice(place.q.start + q, place.q.start + q + nq),
            v=slice(place.v.start + v, place.v.start + v + nv),
            multiplier=place.multiplier,
            offset=place.offset,
            is_follower=joint.mimic is not None,
            S=place.multiplier * S,
            passive=Passive(*(getattr(joint, name)[v : v + nv] for name in Passive._fields)),
            inertia=np.zeros((6, 6)),
        )
        parent = i
        X_PJ = np.eye(4)
        q, v = q + nq, v + nv


def _merged_inertias(model: Model, anchors: list[Anchor], count: int, factors: Array | float = 1.0) -> Array:
    """The inertia of each body, and last that of the world, with each link's multiplied by its factor."""
    links = model.links
    own = spatial_inertia(*zip(*((link.mass, link.center_of_mass, link.inertia) for link in links), strict=True))
    bodies, X_BL = zip(*anchors, strict=True)
    moved = transform_inertia(X_BL, factors * own)
    totals = np.zeros_like(moved, shape=(count + 1, 6, 6))
    for body, inertia in zip(bodies, moved, strict=True):
        totals[body] += inertia
    return totals


def _snapped(X: Array) -> Array:
    """Makes exact the entries like 6e-17 that a quarter turn leaves in a rotation, so that they fold away."""
    if is_traced(X):
        return X
    R = X[:3, :3]
    snapped = X.copy()
    snapped[:3, :3] = np.where(np.abs(R - R.round()) < 1e-15, R.round(), R)
    return snapped


def _plain(value: Any) -> Any:
    """The value in terms of things whose `repr` is exact."""
    if isinstance(value, np.ndarray):
        return value.tobytes().hex()
    if isinstance(value, dict | tuple):
        return [_plain(item) for item in (value.items() if isinstance(value, dict) else value)]
    if dataclasses.is_dataclass(value):
        return [type(value).__name__, *(_plain(getattr(value, field.name)) for field in dataclasses.fields(value))]
    return value
