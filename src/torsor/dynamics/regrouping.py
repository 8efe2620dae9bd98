"""Regroups a tree's inertial parameters: the same joint dynamics with more zeros, so more of a trace folds away.

No joint feels a difference if a hinged body's origin slides along its axis, or if the part of its inertia that is
symmetric about that axis belongs to its parent (Gautier and Khalil 1990). The bodies' own wrenches and momenta change.
"""

from dataclasses import replace

import numpy as np

from torsor.compiler.trace import is_traced
from torsor.dynamics.pivots import stretched_out
from torsor.dynamics.tree import WORLD, Anchor, Body, Lift, Tree
from torsor.model.motions import Turn
from torsor.spatial import pose, transform_inertia
from torsor.spatial.inertias import from_parameters, rigid_parts

# An origin slides by at most this many radii of gyration of what it carries: rounding grows as the square. Unbounded,
# each tilted joint would pass its parent's slide on, enlarged, and a finger's origin could end up at the shoulder.
_FARTHEST = 4.0


def regroup(tree: Tree) -> Tree:
    """The regrouped tree, which has no loops.

    One with traced parameters stays, since each call would have to convert them.
    """
    if tree.is_regrouped or any(is_traced(x) for body in tree.bodies for x in (body.inertia, body.X_PJ, body.S)):
        return tree
    with np.errstate(over="ignore", invalid="ignore"):
        return _regrouped(_slid(tree))


def _hinge_axis(body: Body) -> int | None:
    """The coordinate axis that it turns about, if it does no more than that."""
    (along,) = np.nonzero(body.S.ravel())
    return int(along[0]) if isinstance(body.motion, Turn) and len(along) == 1 else None


def _slid(tree: Tree) -> Tree:
    """Slides each origin to where its offset from the parent's lacks a coordinate. N is the new frame, B the old."""
    X_NB = {WORLD: np.eye(4)}
    bodies = []
    mass, moment = stretched_out(tree, {i: body.X_PJ for i, body in enumerate(tree.bodies)})
    for i, body in enumerate(tree.bodies):
        X_PJ = X_NB[body.parent] @ body.X_PJ
        shift = np.zeros(3)
        if (k := _hinge_axis(body)) is not None and body.parent != WORLD:
            j = np.abs(X_PJ[:3, k]).argmax()
            if mass[i] * (distance := X_PJ[j, 3] / X_PJ[j, k]) ** 2 < _FARTHEST**2 * moment[i]:
                shift[k] = distance
                X_PJ[:3, 3] = np.where(np.arange(3) == j, 0.0, X_PJ[:3, 3] - distance * X_PJ[:3, k])
        X_NB[i] = pose(shift)
        inertia = transform_inertia(X_NB[i], body.inertia) if shift.any() else body.inertia
        bodies.append(replace(body, X_PJ=X_PJ, inertia=inertia))
    frames = {name: Anchor(i, X_NB[i] @ X_BF) for name, (i, X_BF) in tree.frames.items()}
    lifts = tuple(Lift(i, 0.0, transform_inertia(X_NB[i], I)) for i, I in tree.lifted_inertias().items())
    return replace(tree, bodies=tuple(bodies), frames=frames, lifts=lifts, loops=())


def _regrouped(tree: Tree) -> Tree:
    """Each hinged body hands on its mass, its first moment along the axis, and the lesser moment across it."""
    I = {WORLD: tree.fixed_inertia} | {i: body.inertia for i, body in enumerate(tree.bodies)}
    for i, body in reversed(list(enumerate(tree.bodies))):
        if (k := _hinge_axis(body)) is not None:
            m, h, J = rigid_parts(I[i])
            axis = np.eye(3)[k]
            xx, yy, zz = min(J[k - 1, k - 1], J[k - 2, k - 2]) * (1 - axis)
            symmetric = from_parameters(np.array([m, *h * axis, xx, 0, 0, yy, 0, zz]))
            I[i], I[body.parent] = I[i] - symmetric, I[body.parent] + transform_inertia(body.X_PJ, symmetric)
    bodies = tuple(replace(body, inertia=I[i]) for i, body in enumerate(tree.bodies))
    return replace(tree, bodies=bodies, fixed_inertia=I[WORLD], is_regrouped=True)
