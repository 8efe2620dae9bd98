"""Gives the inertia of their shapes to a scene's moving links that have none."""

import dataclasses
import weakref

import numpy as np

from torsor.dynamics.aba import forward_dynamics
from torsor.dynamics.tree import build_tree
from torsor.errors import RobotPhysicsError
from torsor.findings import Finding
from torsor.model import Model
from torsor.model.configurations import start_pose
from torsor.model.missing_inertia import bodies_without_inertia, links_to_weigh
from torsor.model.scene import PlacedRobot, Scene, findings_in

# Of the models that have been mended, since that reads their meshes.
_KNOWN: weakref.WeakKeyDictionary[Model, tuple[Model, list[Finding]]] = weakref.WeakKeyDictionary()


def with_link_inertias(scene: Scene) -> tuple[Scene, list[Finding]]:
    """The scene as it is simulated, and a finding for each link that was given an inertia."""
    things = list(scene.things)
    findings = list[Finding]()
    for k, thing in enumerate(things):
        if isinstance(thing, PlacedRobot) and (weighed := _KNOWN.get(thing.model) or _weighed(thing.model)):
            _KNOWN[thing.model] = weighed
            things[k] = thing._replace(model=weighed[0])
            findings += findings_in(thing.name, weighed[1])
    return dataclasses.replace(scene, things=tuple(things)) if findings else scene, findings


def _weighed(model: Model) -> tuple[Model, list[Finding]] | None:
    """The model with new inertias, or `None` if it needs none or its shapes give none.

    A point mass or a massless bar that was built in Python is meant, and stays so if the robot can move with it.
    """
    bodies = bodies_without_inertia(model)
    if any(body[0].file is None for body in bodies) and _can_accelerate(model):
        bodies = [body for body in bodies if body[0].file is not None]
    if not bodies:
        return None
    from torsor.model.audit import WATER, from_shapes, repaired  # Only such a model pays for these.
    from torsor.model.extents import Extents

    needed = {link.name for body in bodies for link in body}
    links = (k if k.name in needed else dataclasses.replace(k, visuals=(), collisions=()) for k in model.links)
    extents = Extents(dataclasses.replace(model, links=tuple(links)))
    repairs = {}
    findings = []
    for link in links_to_weigh(bodies):
        if repair := from_shapes(link, extents, WATER, is_worthless=True):
            repairs[link.name] = repair
            amount = f"its own {link.mass:g} kg" if link.mass else f"{WATER:,g} kg/m^3, which is {repair.mass:.3g} kg"
            findings.append(
                link.finding("warning", "inertia-from-shapes", f"its inertia is {repair.how}, at {amount}.")
            )
    return (repaired(model, repairs), findings) if repairs else None


def _can_accelerate(model: Model) -> bool:
    tree = build_tree(model)
    try:
        forward_dynamics(tree, start_pose(model), np.zeros(tree.nv), np.zeros(tree.nv))
    except RobotPhysicsError:
        return False
    return True
