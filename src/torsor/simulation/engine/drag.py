"""A fluid's drag on each link, which it meets as the box that has the link's mass and inertia.

In that box's axes, with its sides b, their mean d, and its motion ω and v through the fluid:

    f_x = −(3π·d·μ + ρ·b_y·b_z·|v_x|/2)·v_x        τ_x = −(π·d³·μ + ρ·b_x·(b_y⁴ + b_z⁴)·|ω_x|/64)·ω_x

These are Stokes's drag on a ball and the pressure on each face, as in MuJoCo's inertia-based model.
"""

import math

from torsor.collision.broadphase.colliders import NONE
from torsor.compiler import Buffer, Vec, compiled, compiled_loop
from torsor.simulation.engine.flows import find_flows, flow_at
from torsor.simulation.engine.quantities import Spatial
from torsor.simulation.engine.sim_model import SimModel, Site
from torsor.simulation.engine.smooth_dynamics import add_wrench, take_pose
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace
from torsor.spatial.compiled import where


@compiled_loop
def add_drag(model: SimModel, state: State, work: Workspace, m: int, v: Buffer[Vec], h: float) -> None:
    mechanism = model.mechanisms[m]
    find_flows(model, work, mechanism, v, work.flows)
    for k in range(mechanism.links.stop - mechanism.links.first):
        site = model.sites[mechanism.sites.first + k]
        add_wrench(model, work, site, _drag_on(model, state, work, mechanism.links.first + k, site, h))


@compiled_loop
def add_drag_loads(model: SimModel, state: State, work: Workspace) -> None:
    """Adds the drag to the loads that force sensors read."""
    for m in range(len(model.mechanisms)):
        mechanism = model.mechanisms[m]
        take_pose(model, state, work, m, state.q, state.v, 0.0)
        find_flows(model, work, mechanism, state.v, work.flows)
        for k in range(mechanism.links.stop - mechanism.links.first):
            s = mechanism.sites.first + k
            torque, force = _drag_on(model, state, work, mechanism.links.first + k, model.sites[s], model.h)
            work.site_loads[s] = Spatial(work.site_loads[s].angular + torque, work.site_loads[s].linear + force)


@compiled
def _drag_on(model: SimModel, state: State, work: Workspace, link: int, site: Site, h: float) -> Spatial:
    """The wrench at a link's site, in world axes."""
    density, viscosity, wind = state.fluid[0]
    X_FB, b, mass = state.drag_boxes[link]
    if site.frame == NONE or not mass > 0:
        return Spatial(Vec(0, 0, 0), Vec(0, 0, 0))
    R, center = work.poses[site.frame] @ X_FB
    flow = flow_at(model, work, work.flows, site.frame, center)
    w, u = flow.spin @ R, (flow.velocity - wind) @ R
    y, z = Vec(b.y, b.z, b.x), Vec(b.z, b.x, b.y)
    d = (b.x + b.y + b.z) / 3
    turning = density / 64 * b * (y * y * y * y + z * z * z * z) * abs(w) + math.pi * d**3 * viscosity
    sliding = density / 2 * y * z * abs(u) + 3 * math.pi * d * viscosity
    torque = R @ (-_bounded(turning, mass / 12 * (y * y + z * z), h) * w)
    force = R @ (-_bounded(sliding, Vec(mass, mass, mass), h) * u)
    return Spatial(torque + (center - work.poses[site.frame] @ site.point).cross(force), force)


@compiled
def _bounded(drag: Vec, inertia: Vec, h: float) -> Vec:
    """The coefficient that slows a free link as `drag` would at the new velocity. No fluid can then reverse a link."""
    return where(inertia, drag * inertia / (inertia + h * drag), Vec(0, 0, 0))
