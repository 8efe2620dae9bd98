"""Matches a pair's new points with its last ones, so that they keep their identities and their impulses."""

import math

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.broadphase.space import Contact, Space, pose_of
from torsor.compiler import Buffer, Vec, compiled

_SAME_POINT = 0.25  # Of the smaller geom's reach: the farthest that a point moves in a step and is still itself.


@compiled
def match_for_warm_start(space: Space, a: int, b: int, before: Buffer[Contact], out: Buffer[Contact]) -> None:
    """Makes contacts of the manifold's points. A point is an earlier one if each is the other's nearest."""
    found = space.manifold[: len(out)]
    smaller = a if space.colliders.all[a].geom.reach < space.colliders.all[b].geom.reach else b
    geom = space.colliders.all[smaller].geom
    center = pose_of(space, smaller) @ geom.center
    for k in range(len(found)):
        contact = out[k]
        contact.a, contact.b = a, b
        contact.identity = NONE
        contact.point, contact.normal, contact.distance = found[k]
        contact.arm = found[k].point - center
        contact.impulse = contact.moment = contact.kick = Vec(0, 0, 0)
    for k in range(len(out)):
        i, square = nearest_contact(before, out[k].arm)
        if square < (_SAME_POINT * geom.reach) ** 2 and nearest_contact(out, before[i].arm)[0] == k:
            out[k].identity = before[i].identity
            out[k].impulse = before[i].impulse
            out[k].moment = before[i].moment


@compiled
def nearest_contact(contacts: Buffer[Contact], arm: Vec) -> tuple[int, float]:
    """The index of the contact whose arm is nearest to this one, and the squared distance."""
    best = 0
    least = math.inf
    for k in range(len(contacts)):
        square = (contacts[k].arm - arm) @ (contacts[k].arm - arm)
        if square < least:
            best = k
            least = square
    return best, least
