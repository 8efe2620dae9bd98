"""Validates edges: says how far lines and splines are clear, for one query's ends, margins, constraints and box."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from torsor.arguments import Array
from torsor.collision.broadphase.colliders import NONE
from torsor.collision.queries.checker import Checker, contents_of, steady_within
from torsor.collision.queries.margins import RESTING, Margins
from torsor.collision.queries.sphere_trees import Ball
from torsor.collision.queries.swept_margins import Concession
from torsor.collision.queries.swept_spheres import NearPair
from torsor.compiler import zeros
from torsor.compiler.lang.memory import table
from torsor.errors import RobotPhysicsError
from torsor.planning.paths.concessions import SLACK, SLACKS_AT_AN_END, SPARE, Conceded, Concessions, Near, key_of
from torsor.planning.paths.confinement import Confinement
from torsor.planning.paths.constraints import AxisConstraint, Constraint, confinement_of
from torsor.planning.paths.motion_bounds import DIRECTION, motion_bounds
from torsor.planning.paths.subdivision import (
    DEEPEST,
    Task,
    depth_at,
    displacement_at,
    line_share,
    list_near,
    prepare_check,
    prove_pieces,
)
from torsor.planning.paths.workspaces import workspaces_of
from torsor.planning.timing.splines import Spline
from torsor.robot import kernels_of

# The slacks that are kept, and that are refused. What a search has kept passes a recheck.
_SEARCH, _RECHECK, _PROOF, _END = (1.0, 2.0), (0.75, 1.0), (0.0, 0.5), (4.0, 4.0)
_ENOUGH_TASKS = 2**20
_POWERS = np.arange(4)[:, None, None]
_NO_CONFINEMENTS = zeros(Confinement, 0)


class End(NamedTuple):
    """What an end of a path is like."""

    near: list[Near]
    depths: list[float]  # Within each constraint.
    fault: str  # Why no path can have it, in words that follow its name. Or nothing.


class EdgeValidator:
    """Checks edges for one thread, within a `with` block. A joint whose `low` is its `high` must stay there."""

    def __init__(
        self,
        checker: Checker,
        start: Array,
        box: tuple[Array, Array],
        margins: Margins,
        constraints: Sequence[Constraint] = (),
    ) -> None:
        arrangement, self._names, _, is_own = contents_of(checker)
        self._checker = checker
        robot = checker.robot
        self._pool = workspaces_of(checker)
        self._workspace = check, self.search, bounds, trees = self._pool.take()
        self._check = check
        self._proximity = check["proximity"]
        self.concessions = Concessions(self._proximity)
        self._constraints = constraints
        self._confinements = _NO_CONFINEMENTS
        if constraints:
            tree = kernels_of(robot).tree
            self._confinements = rows = table(Confinement, [confinement_of(robot, c, start) for c in constraints])
            balls = table(Ball, [(row["own"], DIRECTION if row["is_direction"] else 0.0) for row in rows])
            bodies = [*range(len(tree.bodies)), *rows["body"].tolist()]
            bounds = motion_bounds(tree, np.concatenate([trees.balls, balls]), bodies)
        low, high = box
        swing = (high - low + 0.01) * (high > low)  # Room for a spline, and for the hull of its Bézier points.
        check["low"][:], check["high"][:] = low - swing, high + swing
        check["margins"][:] = [(margin, SLACK) for margin in margins]
        check["bounds"], check["confinements"], check["is_own"] = bounds, self._confinements, is_own
        links = len(trees.roots)
        at_once = links * (links + int(arrangement.colliders["first_mover"])) + len(constraints)
        room = min((DEEPEST + 1) * at_once, max(2 * at_once, _ENOUGH_TASKS))
        if room > len(check["tasks"]):
            check["tasks"] = zeros(Task, room)
        self._proximity["colliders"] = arrangement.colliders
        self._keep(_SEARCH)
        prepare_check(check, start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None or issubclass(kind, RobotPhysicsError):
            self._pool.give_back(self._workspace)

    @property
    def obstacle(self) -> str:
        """What last stood in the way."""
        if (unkept := int(self._check["unkept"])) != NONE:
            return f'"{self._constraints[unkept].frame}" would break its constraint'
        return f"{self._pair(self._proximity['a'], self._proximity['b'])} come too near"

    @property
    def longest_step(self) -> float:
        """About how long a line can be that starts and ends well within the constraints, and stays within them."""
        return 2 * math.sqrt(self._confinements["radius"].min()) if self._constraints else math.inf

    def examined(self, q: Array) -> End:
        """What a configuration would be like as an end of the path."""
        self._keep(_END)
        while (count := list_near(self._check, q)) > len(self._proximity["near"]):
            self._proximity["near"] = zeros(NearPair, 2 * count)
        self._keep(_SEARCH)
        listed = self._proximity["near"][:count].copy().tolist()
        floors = {}
        if listed and len((steady := steady_within(self._checker, self._check["margins"]["need"].max())).keys):
            floors = dict(zip(steady.keys.tolist(), steady.floors.tolist(), strict=True))
        near = [
            Near(a, b, distance, X_AB, min(need, floors.get(key_of(a, b), need)), key_of(a, b) in floors)
            for a, b, distance, X_AB, (need, _) in listed
        ]
        depths = [depth_at(self._check, k) for k in range(len(self._constraints))]
        fault = ""
        if near and (worst := min(near, key=lambda pair: pair.distance)).distance < -RESTING:
            fault = (
                f"is in collision: {self._pair(*worst[:2])} overlap by {-1000 * worst.distance:.3g} mm. Move it, or "
                "if the two may touch, say so with world.exclude."
            )
        for constraint, row, depth in zip(self._constraints, self._confinements, depths, strict=True):
            if depth < -RESTING:
                angle = 2 * math.asin(min((row["radius"] - depth) / 2, 1.0))
                miss = f"its origin is {-1000 * depth:.3g} mm outside the box"
                if isinstance(constraint, AxisConstraint):
                    miss = f"its axis is {angle:.3g} rad off, and the tolerance is {constraint.tolerance:g}"
                fault = f'breaks the constraint on "{constraint.frame}": {miss}.'
        return End(near, depths, fault)

    def tightness(self, end: End) -> float:
        """The least distance of a pair that would keep less than it does now, were this end admitted. Or inf."""
        return min((near.distance for near in end.near if self.concessions.is_tighter(near)), default=math.inf)

    def admit(self, *ends: tuple[str, End]) -> None:
        """Takes ends of the path, each with its name. A pair that is within its margin at one gets a concession."""
        for name, end in ends:
            if end.fault:
                raise RobotPhysicsError(f"{name} {end.fault}")
            for row, depth in zip(self._confinements, end.depths, strict=True):
                row["give"] = max(row["give"], SPARE - depth)
                row["slack"] = min(row["slack"], (depth + row["give"]) / SLACKS_AT_AN_END)
        self.concessions.add(Conceded(name, self._pair(*near[:2]), near) for name, end in ends for near in end.near)

    def departure(self, pair: Conceded, q: Array) -> float:
        """How far a pair has moved from its end at the first row of `q` that gives it its margin. Or inf."""
        for row in q:
            if all(near.key != pair.near.key for near in self.examined(row).near):
                return displacement_at(self._check, table(Concession, [pair.row(0.0)]))
        return math.inf

    def is_clear(self, corners: Array) -> bool:
        """Whether straight lines from a clear start are proved clear, with nearly the slack that a search keeps."""
        self._keep(_RECHECK)
        is_clear = all(line_share(self._check, q0, q1, True) == 1 for q0, q1 in itertools.pairwise(corners))
        self._keep(_SEARCH)
        return is_clear

    def proved(self, spline: Spline, *, with_chords: bool = False) -> Array:
        """How much of each piece keeps the margins. What is said of a piece holds if its start is clear."""
        cubics = (spline.coefficients * spline.lengths[:, None] ** _POWERS).swapaxes(0, 1).copy()
        shares = np.zeros((2, len(cubics)))
        self._keep(_PROOF)
        prove_pieces(self._check, cubics, shares[0])
        if with_chords:
            cubics[:, 1], cubics[:, 2:] = cubics[:, 1:].sum(axis=1), 0.0
            prove_pieces(self._check, cubics, shares[1])
        self._keep(_SEARCH)
        return np.asarray(shares.min(axis=0) if with_chords else shares[0])

    def _pair(self, a: int, b: int) -> str:
        return f'"{self._names[max(a, b)]}" and "{self._names[min(a, b)]}"'

    def _keep(self, slacks: tuple[float, float]) -> None:
        self._proximity["kept"], self._proximity["refused"] = slacks
