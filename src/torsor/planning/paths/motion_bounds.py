"""Bounds on the speeds and accelerations of a robot's points along a cubic, from the levers of the joints above them.

With L the most that a point moves for a unit of a joint, its speed is at most S = Σ L·|q̇|. A joint that turns also
turns the velocity that those below it give, so the acceleration is at most
A = Σ L·|q̈| + Σ_turns |q̇|·(L·|q̇| + 2·S_below).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.collision.queries.sphere_trees import Ball
from torsor.collision.queries.swept_shapes import Motion
from torsor.compiler import Buffer, Struct, Vec, compiled, compiled_loop, zeros
from torsor.compiler.lang.memory import table
from torsor.dynamics.tree import Tree
from torsor.model.motions import Slide, Turn
from torsor.spatial.compiled import norm

DIRECTION = -1.0  # The radius of a ball that stands for a direction, which only turns move.


class Axis(NamedTuple):
    """A body's joint, for a unit of its entry of q. One that is no turn or slide has zeros, and must stand still."""

    q: int
    direction: Vec
    turn: float  # About the direction, and along it.
    advance: float


class Lever(Struct):
    """One joint above a ball. The bounds are in that joint's parent, along the present cubic."""

    body: int
    q: int
    turn: float
    length: float
    moves: bool  # Whether this joint or one below it may move at all.
    speed: float
    acceleration: float


class MotionBounds(Struct):
    axes: Buffer[Axis]
    balls: Buffer[Ball]  # Each in a body. A radius of −inf is that of nothing.
    starts: Buffer[int]  # Of each ball's run of levers, which goes from its body to the world.
    levers: Buffer[Lever]
    rates: Buffer[float]  # The most of each |q̇|, and of each |q̈|.
    bends: Buffer[float]


def motion_bounds(tree: Tree, balls: Array, bodies: Sequence[int]) -> MotionBounds:
    axes = []
    for body in tree.bodies:
        motion, factor = body.motion, body.multiplier
        if isinstance(motion, Turn):
            axes.append((body.q.start, motion.axis, factor, factor * motion.pitch))
        elif isinstance(motion, Slide):
            axes.append((body.q.start, motion.axis, 0.0, factor))
        else:
            axes.append((body.q.start, np.zeros(3), 0.0, 0.0))
    chains = [list(tree.ancestry(body)) for body in bodies]
    levers = zeros(Lever, sum(map(len, chains)))
    levers["body"] = [body for chain in chains for body in chain]
    starts = np.cumsum([0, *map(len, chains)])
    rates, bends = np.zeros((2, tree.nq))
    return MotionBounds(axes=table(Axis, axes), balls=balls, starts=starts, levers=levers, rates=rates, bends=bends)


@compiled_loop
def fit_levers(bounds: MotionBounds, motions: Buffer[Motion], travel: Buffer[float]) -> None:
    """Finds levers that hold wherever each joint is within `travel` of where it is at these poses of the bodies.

    Each ball grows at each joint above it, to hold all the places that the joint can take it.
    """
    for k in range(len(bounds.balls)):
        center, radius = bounds.balls[k]
        is_direction = radius == DIRECTION
        moves = False
        for i in range(bounds.starts[k], bounds.starts[k + 1]):
            lever = bounds.levers[i]
            X = motions[lever.body].X
            axis = bounds.axes[lever.body]
            if i == bounds.starts[k]:
                center = X @ center
            lever.q = axis.q
            turn, advance = abs(axis.turn), abs(axis.advance)
            lever.turn = turn
            lever.length = 0.0
            if travel[axis.q] > 0 and turn + advance > 0:
                moves = True
                if turn > 0:
                    direction = X.R @ axis.direction
                    on_axis = X.p + ((center - X.p) @ direction) * direction
                    radius += norm(center - on_axis)
                    center = on_axis
                lever.length = turn if is_direction else 0.0 if radius < 0 else turn * radius + advance
                radius += advance * travel[axis.q]
            lever.moves = moves


@compiled
def bound_motion(bounds: MotionBounds, cubic: Buffer[float]) -> None:
    """Bounds the levers' motion along `cubic`, which is (4, nq), from the lowest power, for times from 0 to 1."""
    nq = len(bounds.rates)
    for j in range(nq):  # A polynomial is within the hull of its Bézier points.
        first, second, third = cubic[nq + j], cubic[2 * nq + j], cubic[3 * nq + j]
        bounds.rates[j] = max(abs(first), abs(first + second), abs(first + 2 * second + 3 * third))
        bounds.bends[j] = max(abs(2 * second), abs(2 * second + 6 * third))
    for k in range(len(bounds.balls)):
        speed = acceleration = 0.0
        for lever in bounds.levers[bounds.starts[k] : bounds.starts[k + 1]]:
            rate = bounds.rates[lever.q]
            acceleration += lever.length * bounds.bends[lever.q] + lever.turn * rate * (lever.length * rate + 2 * speed)
            speed += lever.length * rate
            lever.speed = speed
            lever.acceleration = acceleration


@compiled
def in_world(bounds: MotionBounds, ball: int) -> Lever:
    """The lever whose bounds are those of a ball in the world."""
    return bounds.levers[bounds.starts[ball + 1] - 1]
