"""The push that the panel offers for a link: one that can be seen, and that tips no robot over."""

import math

import numpy as np

from torsor.arguments import Array
from torsor.model.scene import Body
from torsor.simulation.cameras.aiming import common_center
from torsor.viewing.browser.contacts import EARTH
from torsor.viewing.browser.focus import travellers
from torsor.viewing.scenery import Scenery

SECONDS = 0.1
_SHARE = 0.6  # Of the force that would tip a robot over. A quadruped then rocks by about 3°.
_FEET = 0.1  # Its feet are what lies within this share of its centre's height from its lowest point.


def default_force(scenery: Scenery, X_WL: Array, link: int, mass: float) -> float:
    """The force, in newtons along y for `SECONDS`, on a link whose joint carries this mass.

    It gives that the speed √(g·r), at which friction stops it within about r: the radius of its largest link. It is at
    least its weight, or friction would hold it.
    """
    radius = np.nan_to_num(scenery.radii[scenery.carried_by(link)], posinf=0.0).max()
    force = mass * max(math.sqrt(EARTH * radius) / SECONDS, EARTH)
    return min(force, _SHARE * _tipping_force(scenery, X_WL, link))


def _tipping_force(scenery: Scenery, X_WL: Array, link: int) -> float:
    """The least force at this link that tips a standing robot over.

    As a linear inverted pendulum of height h, with ω² = g/h, it falls once its capture point is beyond its feet, which
    reach a margin d past its centre of mass. In a time T that takes the force m·ω²·d / (1 − exp(−ω·T)). A push from
    above that centre has more leverage.
    """
    thing = scenery.thing_of(link)
    own = scenery.links_of(thing.name)
    if isinstance(thing, Body) or thing.name not in travellers(scenery) or not len(points := scenery.points(X_WL, own)):
        return math.inf
    masses = np.array([each.mass for each in thing.model.links])
    center = common_center(X_WL[own], masses, np.array([each.center_of_mass for each in thing.model.links]))
    ground = points[:, 2].min()
    height = center[2] - ground
    if height <= 0:
        return math.inf
    feet = points[points[:, 2] < ground + _FEET * height]
    margin = max(feet[:, 1].max() - center[1], _FEET * height)
    leverage = max((X_WL[link, 2, 3] - ground) / height, 1.0)
    omega = math.sqrt(EARTH / height)
    return float(masses.sum() * omega**2 * margin / -math.expm1(-omega * SECONDS) / leverage)
