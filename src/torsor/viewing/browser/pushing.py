"""Lets the user push a link: by dragging it with Ctrl held, or with a stated force."""

import collections
import functools
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.model.scene import Body, Thing
from torsor.simulation.simulation import Simulation
from torsor.spatial import inverse, transform_point
from torsor.viewing.browser.default_pushes import SECONDS, default_force
from torsor.viewing.browser.nodes import Batch
from torsor.viewing.browser.stage import Stage

_STIFFNESS, _DAMPING = 64.0, 8.0  # Of the spring to the pointer, for each kilogram: it lifts a weight at 15 cm.


class Grip(NamedTuple):
    thing: str
    link: str
    mass: float  # Of all that the link's joint carries.


class Pushing:
    """The browser's threads only leave requests. The simulation's own thread takes them up, in `apply`."""

    def __init__(self, stage: Stage, world: int) -> None:
        scenery = stage.scenery
        gui = stage.server.gui
        self._stage = stage
        self._world = world
        self._grips = [grip for thing in scenery.scene.things for grip in _grips(thing)]
        self._shoves = collections.deque[tuple[Grip, Array, float]]()
        self._drag: tuple[Grip, Array, Array] | None = None  # With the point that is held, in the link, and its goal.
        self._links = {name: k for k, name in enumerate(scenery.links) if self._grips[k]}
        if not self._links:
            return
        for batch in stage.visuals:
            if any(self._grips[link] for link in batch.links):
                batch.handle.on_drag("left", modifier="cmd/ctrl")(functools.partial(self._dragged, batch))
        followed = scenery.links_of(stage.focus.thing) if stage.focus.thing else ()
        first = min(self._links, key=lambda name: self._links[name] not in followed)
        with gui.add_folder("Push (or Ctrl-drag a link)", expand_by_default=False):
            self._link = gui.add_dropdown("Link", list(self._links), initial_value=first)
            self._force: Any = gui.add_vector3("Force (N)", self._default_force(), step=0.001)
            self._seconds = gui.add_number("For (s)", SECONDS, min=0.001, step=0.001)
            self._link.on_update(self._choose_link)
            gui.add_button("Push").on_click(self._ask)

    def cancel(self) -> None:
        """Forgets the pushes that are waiting."""
        self._shoves.clear()

    def apply(self, sim: Simulation, seconds: float) -> None:
        """Applies the pushes for the stretch of steps that comes next."""
        while shove := self._next_shove():
            grip, force, duration = shove
            if np.isfinite(force).all() and 0 < duration < np.inf:
                self._push(sim, grip, np.concatenate([np.zeros(3), force]), duration)
        if (drag := self._drag) is not None:
            grip, p_LP, goal = drag
            X_WL = sim[grip.thing].pose(grip.link).reshape(-1, 4, 4)[self._world]
            w, v = sim[grip.thing].velocity(grip.link).reshape(-1, 2, 3)[self._world]
            arm = X_WL[:3, :3] @ p_LP
            force = grip.mass * (_STIFFNESS * (goal - X_WL[:3, 3] - arm) - _DAMPING * (v + np.cross(w, arm)))
            self._push(sim, grip, np.concatenate([np.cross(arm, force), force]), seconds)

    def _next_shove(self) -> tuple[Grip, Array, float] | None:
        try:
            return self._shoves.popleft()
        except IndexError:  # Another thread may empty it at any time.
            return None

    def _chosen(self) -> tuple[int, Grip]:
        link = self._links[self._link.value]
        grip = self._grips[link]
        assert grip is not None
        return link, grip

    def _default_force(self) -> tuple[float, float, float]:
        link, grip = self._chosen()
        force = default_force(self._stage.scenery, self._stage.poses, link, grip.mass)
        return 0.0, float(f"{force:.2g}"), 0.0

    async def _choose_link(self, _: Any) -> None:
        self._force.value = self._default_force()

    async def _ask(self, _: Any) -> None:
        self._shoves.append((self._chosen()[1], np.array(self._force.value, float), self._seconds.value))

    def _push(self, sim: Simulation, grip: Grip, wrench: Array, seconds: float) -> None:
        wrenches = np.zeros((*np.shape(sim.time), 6))
        wrenches.reshape(-1, 6)[self._world] = wrench
        sim[grip.thing].push(wrenches, seconds, frame=grip.link)

    async def _dragged(self, batch: Batch, event: Any) -> None:
        """viser runs coroutines in the order of their events, and plain functions in any order."""
        link, goal = batch.links[event.instance_index or 0], np.array(event.end_position)
        if event.phase == "end" or (grip := self._grips[link]) is None:
            self._drag = None
        elif self._drag is None:
            self._drag = grip, transform_point(inverse(self._stage.poses[link]), np.array(event.start_position)), goal
        else:
            self._drag = grip, self._drag[1], goal
        self._stage.focus.is_held = self._drag is not None


def _grips(thing: Thing) -> list[Grip | None]:
    """The point to push by on each link. `None` if nothing can move it."""
    if isinstance(thing, Body):
        mass = thing.mass_properties if thing.kind == "free" else None
        return [None if mass is None else Grip(thing.name, thing.name, mass.mass)]
    carried: dict[str | None, float] = {None: 0.0} | {link.name: link.mass for link in thing.model.links}
    for joint in reversed(thing.model.joints):
        carried[joint.parent] += carried[joint.child]
    moved: dict[str | None, float] = {}
    for joint in thing.model.joints:
        moved[joint.child] = carried[joint.child] if joint.nv else moved.get(joint.parent, 0.0)
    return [Grip(thing.name, k.name, moved[k.name]) if moved.get(k.name) else None for k in thing.model.links]
