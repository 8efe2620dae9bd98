"""Lays a scene out as the `SimModel` that the compiled step follows."""

import copy
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.collision.arrangement import Arrangement
from torsor.collision.broadphase.colliders import NONE
from torsor.collision.initial_poses import excluded_by
from torsor.collision.link_geoms import Shaped
from torsor.compiler import Int32, zeros
from torsor.compiler.lang.memory import table
from torsor.dynamics.energy import reflected
from torsor.dynamics.tree import WORLD
from torsor.model.joints import FRICTION_LAW
from torsor.model.quarter_turns import squared
from torsor.model.scene import Body, Scene
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.free_roots import is_rigid
from torsor.simulation.build.height_fields import HeightFields
from torsor.simulation.build.loop_layout import LoopLayout
from torsor.simulation.build.motor_layout import MotorLayout, lay_out_adhesions
from torsor.simulation.build.sensor_layout import SensorLayout
from torsor.simulation.build.surface_layout import MIXING, lay_out_surfaces
from torsor.simulation.build.tree_kernels import TreeKernels, padded
from torsor.simulation.engine.sim_model import (
    Axis,
    Frame,
    Joints,
    Mechanism,
    SimModel,
    Site,
)
from torsor.solver.rows import Span


class Layout:
    """`sim_model`, with what Python needs to find its way in it. `sizes` has the length of each kind of buffer."""

    def __init__(self, scene: Scene, shapes: Sequence[Shaped], dt: float) -> None:
        self.scene = scene
        self.dt = dt
        self.sizes = Counter[str]()
        known_kernels = dict[Any, TreeKernels]()
        self.entities = {
            thing.name: EntityLayout(thing, scene.gravity, self.sizes, known_kernels) for thing in scene.things
        }
        self.movers = [entity for entity in self.entities.values() if entity.nv]
        unpadded = [k for entity in self.movers for k in range(entity.v.start, entity.v.stop)]
        self.velocities = np.array(unpadded, int)  # The components that they are in, among those of all the triples.
        self.things = {thing.name: thing for thing in scene.things}
        mounts = [entity.mount(link) for entity in self.entities.values() for link in entity.links]
        shapes = [_squared(entity, own) for entity, own in zip(self.entities.values(), shapes, strict=True)]
        self.arrangement = Arrangement(shapes, mounts, excluded_by(scene.rules, self.things))
        self.arrangement.enable_contacts()
        self.is_runge_kutta = False

        self.sim_model = SimModel(h=dt, mixing=MIXING[scene.mixing], mechanisms=zeros(Mechanism, len(self.movers)))
        self.sim_model["longest_chain"] = max((entity.tree_kernels.longest_chain for entity in self.movers), default=0)
        moving = self.arrangement.geoms[self.arrangement.colliders["first_mover"] :]
        self.sim_model["thinnest"] = min((geom["wall"] or geom["half"].min() for geom in moving), default=math.inf)
        self._lay_out_trees()
        self.loops = LoopLayout(self.sim_model, self.entities, scene, self.sizes["impulses"])
        self.motors = MotorLayout(self.sim_model, self.movers, self.sizes["motors"])
        lay_out_adhesions(self.sim_model, self.entities, self.arrangement)
        self.sim_model["spare_home"] = self.sizes["impulses"] + 2 * len(scene.loops)
        self.sizes["impulses"] = int(self.sim_model["spare_home"]) + bool(len(self.sim_model["adhesions"]))
        lay_out_surfaces(self.sim_model, self.arrangement, self.entities, self.things, scene.rules)
        for entity, row in zip(self.movers, self.sim_model["mechanisms"], strict=True):
            entity.describe(row)
            self.bind(entity)
            row["is_rigid"], row["is_ball"] = is_rigid(entity.tree_kernels.tree), entity.is_body
        colliders = self.arrangement.colliders["all"]
        for frame in np.unique(colliders["frame"][(colliders["arm"] > 0) & (colliders["frame"] != NONE)]):
            self.sim_model["mechanisms"]["is_ball"][self.sim_model["frames"]["mechanism"][frame]] = False
        self.sensing = SensorLayout(self.sim_model, self.entities, scene, self.arrangement)
        self.sensors, self.channels = self.sensing.sensors, self.sensing.channels
        self.sizes["channels"] = self.sensing.width
        self.sizes["tallies"] = self.sensing.tallies
        self.fields = HeightFields(scene, list(filter(None, (self.arrangement, self.sensing.drawn))))
        # Of all its shapes as they were built. A snapshot is recognised by it.
        self.size = float(sum(geom["reach"] for geom in self.arrangement.geoms if geom["reach"] < np.inf))

    def twin(self) -> "Layout":
        """A copy whose mechanisms may be given other kernels."""
        twin = copy.copy(self)
        twin.entities = {name: copy.copy(entity) for name, entity in self.entities.items()}
        twin.movers = [twin.entities[entity.name] for entity in self.movers]
        twin.sim_model = SimModel(**self.sim_model.pointees)
        twin.sim_model.as_array[:] = self.sim_model.as_array
        twin.sim_model["mechanisms"] = self.sim_model["mechanisms"].copy()
        return twin

    def mechanism(self, entity: EntityLayout) -> Any:
        """An entity's row of the model's mechanisms."""
        return self.sim_model["mechanisms"][entity.spans["mechanism"].start]

    def bind(self, entity: EntityLayout) -> None:
        for name, kernel in entity.tree_kernels.compiled(varied=entity.is_varied).items():
            self.mechanism(entity)[name] = kernel.address

    def _lay_out_trees(self) -> None:
        frames, axes, columns, owners = list[Any](), list[Any](), list[Any](), list[Any]()
        shaped = set(self.arrangement.colliders["all"]["frame"].tolist())
        joints = zeros(Joints, self.sizes["triples"])
        for m, entity in enumerate(self.movers):
            tree_kernels = entity.tree_kernels
            triples = entity.spans["triples"]
            first = len(axes)
            root = len(frames)
            for i, body in enumerate(tree_kernels.tree.bodies):
                parent = NONE if body.parent == WORLD else root + body.parent
                frames.append((m, first + tree_kernels.last_axis[i], root, parent, len(frames) in shaped))
            axes += [
                (NONE if up == NONE else first + up, *divmod(entity.v.start + k, 3)) for up, k in tree_kernels.axes
            ]
            columns += [[triples.start + column for column in run] for run in tree_kernels.columns]
            owners += [(triples.start, triples.stop)] * tree_kernels.triples
            for free in tree_kernels.roots:
                for name, velocities in (("is_root", free.shifts + free.turns), ("is_shift", free.shifts)):
                    joints[name][*np.divmod(entity.v.start + np.array(velocities), 3)] = 1.0
            if tree_kernels.is_driven:
                for name, numbers in _joint_tables(entity).items():
                    joints[name][triples] = numbers.reshape(-1, 3)
        sites = [entity.mount(name) for entity in self.entities.values() for name in entity.anchors]
        self.sim_model["frames"], self.sim_model["axes"] = table(Frame, frames), table(Axis, axes)
        self.sim_model["sites"] = table(Site, [(f, X[:3, 3]) for f, X in sites])
        self.sim_model["joints"] = joints
        self.owners, self.mass_starts = table(Span, owners), np.cumsum([0, *map(len, columns)], dtype=np.int32)
        self.mass_columns = table(Int32, [column for run in columns for column in run])


def _squared(entity: EntityLayout, shapes: Shaped) -> Shaped:
    """A thing's shapes, with the poses that they have once its rounded quarter turns are exact."""
    if isinstance(entity.thing, Body) or (model := squared(entity.thing.model).model) is entity.thing.model:
        return shapes
    links = zip(entity.thing.model.links, model.links, strict=True)
    exact = {id(old): new for given, link in links for old, new in zip(given.collisions, link.collisions, strict=True)}
    parts = [part._replace(pieces=[(geom, exact[id(old)]) for geom, old in part.pieces]) for part in shapes.parts]
    return shapes._replace(parts=parts)


def _joint_tables(entity: EntityLayout) -> dict[str, Array]:
    tree = entity.tree_kernels.tree
    n = 3 * entity.tree_kernels.triples
    lower, upper = np.full(n, -np.inf), np.full(n, np.inf)
    stops = {"stop_stiffness": np.zeros(n), "stop_damping": np.zeros(n)}
    for name, joint in entity.robot.model.coordinates.joints.items():
        for field in stops if joint.stop_stiffness < np.inf else ():
            stops[field][entity.robot.v_slice(name)] = getattr(joint, field)
    limits = entity.robot.limits
    for body in tree.bodies:
        if len(body.S) == 1:
            lower[body.v], upper[body.v] = limits.lower[body.q], limits.upper[body.q]
    passive = {name: padded(reflected(tree, name), n) for name in ("stiffness", *FRICTION_LAW)}
    actuated = padded(tree.actuated, n)
    return {"lower": lower, "upper": upper, "actuated": actuated} | passive | stops
