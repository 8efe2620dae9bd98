"""Reads the sensors that cast rays."""

import math

from torsor.collision.broadphase.colliders import NONE
from torsor.collision.broadphase.space import Space
from torsor.collision.queries.raycast import cast, cast_down
from torsor.compiler import Buffer, Mat, Pose, Vec, compiled, compiled_loop
from torsor.model.sensors import OF_RAYS
from torsor.simulation.engine.sim_model import RaySensor, SimModel
from torsor.simulation.engine.standing_poses import place_shapes
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace
from torsor.simulation.sensors.schedule import is_due
from torsor.spatial.compiled import unit

_RANGE, _RANGEFINDER, _LIDAR = map(OF_RAYS.index, ("range", "rangefinder", "lidar"))
_THROUGH = 1e-7  # In metres: how far past a plane a ray goes on from.


@compiled_loop
def read_rays(model: SimModel, state: State, work: Workspace, restarts: Buffer[int]) -> None:
    """Fills in the truths of those that are due. A "range" sees the middle of the step, and the others its end."""
    is_drawn_placed = is_solid_placed = False
    for rays in model.ray_sensors:
        if not is_due(model, state, restarts, rays.sensor):
            continue
        X_WS = work.sensor_poses[rays.sensor]
        out = work.truths[model.sensors[rays.sensor].channels.first :]
        if rays.kind == _RANGE:
            _cast_beams(state.space, rays, X_WS, out)
        elif rays.kind == _RANGEFINDER:
            if not is_drawn_placed:
                place_shapes(model, state, work, work.drawn)
                is_drawn_placed = True
            out[0] = _to_drawn(work.drawn, rays, X_WS)
        else:
            if rays.filter.sees_movers and not is_solid_placed:
                place_shapes(model, state, work, work.solid)
                is_solid_placed = True
            if rays.kind == _LIDAR:
                _cast_beams(work.solid, rays, X_WS, out)
            else:
                _scan_heights(work.solid, rays, X_WS, out)


@compiled
def _cast_beams(space: Space, rays: RaySensor, X_WS: Pose, out: Buffer[float]) -> None:
    """The distances from the sensor's origin. Its pattern has each beam's start, and then that beam's direction."""
    for k in range(len(rays.pattern) >> 1):
        start, way = rays.pattern[2 * k], rays.pattern[2 * k + 1]
        blind = start @ way
        hit = cast(space, rays.filter, X_WS @ start, X_WS.R @ way, rays.reach - blind)
        out[k] = math.inf if hit.collider == NONE else blind + hit.distance


@compiled
def _scan_heights(space: Space, rays: RaySensor, X_WS: Pose, out: Buffer[float]) -> None:
    """The sensor's height above the surface at each point. Those turn with the heading of its x axis alone."""
    ahead = unit(Vec(X_WS.R.x.x, X_WS.R.x.y, 0), Vec(1, 0, 0))
    level = Mat(ahead, Vec(-ahead.y, ahead.x, 0), Vec(0, 0, 1))
    cast_down(space, rays.filter, Pose(level, X_WS.p), rays.pattern, rays.reach, out)


@compiled
def _to_drawn(space: Space, rays: RaySensor, X_WS: Pose) -> float:
    """The distance along a sensor's z axis, or −1. The ray passes through a plane from behind."""
    way = X_WS.R.z
    gone = 0.0
    for _ in range(space.colliders.planes + 1):
        hit = cast(space, rays.filter, X_WS.p + gone * way, way, rays.reach - gone)
        if hit.collider == NONE:
            break
        if not (hit.collider < space.colliders.planes and hit.normal @ way > 0):
            return gone + hit.distance
        gone += hit.distance + _THROUGH
    return -1.0
