"""One robot or body as a simulation holds it: its tree's kernels, and its place in each of the buffers."""

import dataclasses
import functools
from collections import Counter
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.collision.arrangement import Mount
from torsor.collision.broadphase.colliders import NONE
from torsor.compiler import zeros
from torsor.compiler.lang.memory import fields, table
from torsor.compiler.lang.values import packed
from torsor.dynamics.energy import reflected
from torsor.dynamics.tree import WORLD, Anchor, Tree, build_tree
from torsor.errors import ModelError
from torsor.model import Joint, Link, Model, Tendon
from torsor.model.checks import crossed_limits
from torsor.model.edits import FLOATING_JOINT
from torsor.model.efforts import stated_efforts
from torsor.model.joints import JOINT_TYPES
from torsor.model.scene import SEPARATOR, Body, Thing, root_link
from torsor.robot import Robot
from torsor.simulation.build import stepping_tree
from torsor.simulation.build.tree_kernels import TreeKernels, triples_for
from torsor.simulation.engine.quantities import LinkInertia
from torsor.simulation.engine.sim_model import JOINT_ROWS, MOTOR_ROWS, Mechanism
from torsor.solver.rows import Span
from torsor.spatial import pose, rotation, spatial_inertia, transform_inertia
from torsor.spatial.inertias import to_parameters


def body_model(name: str, *, is_static: bool, **link: Any) -> Model:
    return Model(name, (Link(name, **link),), () if is_static else (Joint(FLOATING_JOINT, "floating", None, name),))


def passive_lines(model: Model) -> list[Tendon | Joint]:
    """What has rows as a tendon does: the tendons that have any force, and the balls that have a stop."""
    return [*(part for t in model.tendons for part in t.forces), *(j for j in model.joints if j.max_angle < np.inf)]


@functools.cache
def _body_kernels(is_static: bool) -> TreeKernels:
    return TreeKernels(
        stepping_tree.stepping_tree(body_model("body", is_static=is_static)), is_driven=False, is_placed=False
    )


class EntityLayout:
    """The place of one robot or body in the buffers.

    `taken` counts what those before it have of each, and `known_kernels` are the kernels that they made.
    """

    def __init__(
        self, thing: Thing, gravity: Array, taken: Counter[str], known_kernels: dict[Any, TreeKernels]
    ) -> None:
        self.thing = thing
        self.name = thing.name
        self._gravity = gravity
        self.center = np.zeros(3)
        self.is_body = self.is_varied = isinstance(thing, Body)  # Whether its inertias are inputs of its kernels.
        self.simulated: dict[bytes, Robot] = {}  # The robot with its latest parameters, by those.
        self.is_scripted = isinstance(thing, Body) and thing.kind == "scripted"
        if isinstance(thing, Body):
            self.tree_kernels = _body_kernels(thing.kind == "static")
            self.placement = np.eye(4)
            self.center = self.center if thing.mass_properties is None else thing.mass_properties.center_of_mass
            anchor = Anchor(WORLD, thing.pose) if thing.kind == "static" else Anchor(1, pose(-self.center))
            self.anchors = {thing.name: anchor}
            self.links = [thing.name]
            motors = tendons = 0
            self.floating = [(0, 0)] * (thing.kind != "static")
        else:
            model = thing.model
            self.placement = thing.model.placement
            self.tree_kernels = _robot_kernels(model, known_kernels)
            self.anchors = self.tree_kernels.tree.frames
            self.links = list(self.tree_kernels.tree.links)
            places = (model.coordinates.places[j.name] for j in model.joints if j.type == "floating")
            self.floating = [(place.q.start, place.v.start) for place in places]
            motors, tendons = triples_for(len(model.actuators)), triples_for(len(passive_lines(model)))

        tree_kernels = self.tree_kernels
        tree = self.tree_kernels.tree
        self.root = thing.name if isinstance(thing, Body) else root_link(thing.model)
        self.nq, self.nv = tree.nq, tree.nv
        n = tree_kernels.triples
        loops = len(tree_kernels.loop_rows)
        sizes = {"q": tree.nq, "triples": n, "frames": len(tree.bodies), "axes": len(tree_kernels.axes)}
        sizes |= {"sites": len(self.anchors), "links": len(self.links), "motors": motors + tendons, "loops": loops}
        sizes |= {"commands": (2 * n + motors + triples_for(tree.nq)) * tree_kernels.is_driven, "mechanism": min(n, 1)}
        sizes |= {"impulses": (JOINT_ROWS * n + loops + MOTOR_ROWS * (motors + tendons)) * tree_kernels.is_driven}
        self.spans = {name: slice(taken[name], taken[name] + size) for name, size in sizes.items()}
        self.v = slice(3 * taken["triples"], 3 * taken["triples"] + tree.nv)  # Among all the velocities.
        first = taken["motors"]
        self.spans |= {
            "motors": slice(first, first + motors),
            "tendons": slice(first + motors, first + sizes["motors"]),
        }
        taken.update(sizes)

    @functools.cached_property
    def robot(self) -> Robot:
        thing = self.thing
        if not isinstance(thing, Body):
            return Robot(thing.model)
        (row,) = self.link_inertias()
        mass = {field: row[field] for field in LinkInertia._fields}
        model = body_model(thing.name, is_static=not self.nv, visuals=thing.drawn, collisions=thing.shapes, **mass)
        return Robot(dataclasses.replace(model, placement=None if self.nv else thing.pose, gravity=self._gravity))

    @functools.cached_property
    def weightless(self) -> Robot:
        """The robot with no gravity. Its potential energy is that of its springs."""
        return self.robot.place(gravity=(0, 0, 0))

    @functools.cached_property
    def settings(self) -> dict[str, Array]:
        """The settings of its joints, as the model has them, with what their mimics add."""
        tree = build_tree(self.robot.model)
        limits = self.robot.limits
        passive = {name: reflected(tree, name) for name in ("damping", "friction")}
        return passive | {"armature": tree.armature, "effort": limits.effort, "velocity": limits.velocity}

    @functools.cached_property
    def stated_efforts(self) -> dict[str, float]:
        """The own limits of the joints whose efforts follow their actuators' gains."""
        model = self.robot.model
        return {name: limit for name, limit in stated_efforts(model).items() if name in self.robot.joint_names}

    def labels(self) -> list[list[str]]:
        """The labels of its positions, and of its velocities."""
        if self.is_body:
            return [list(JOINT_TYPES["floating"].positions), list(JOINT_TYPES["floating"].velocities)]
        return [self.robot.model.coordinates.labels(velocities=rates) for rates in (False, True)]

    @property
    def tree(self) -> Tree:
        """The tree kernels's, with this one's own frames."""
        return dataclasses.replace(self.tree_kernels.tree, frames=self.anchors, links=tuple(self.links))

    def scoped(self, name: str) -> str:
        """What the scene calls one of its parts."""
        return name if self.is_body else self.name + SEPARATOR + name

    def subtree(self, link: str) -> list[str]:
        """A link, and all that it carries."""
        return [link] if self.is_body else self.robot.model.subtree(link)

    def mount(self, frame: str) -> Mount:
        body, X_BF = self.anchors[frame]
        return Mount(NONE, self.placement @ X_BF) if body == WORLD else Mount(self.spans["frames"].start + body, X_BF)

    def describe(self, row: Any) -> None:
        """Fills in the spans and the placement of its `Mechanism`."""
        for name, kind in fields(Mechanism).items():
            if kind is Span and name in self.spans:
                row[name] = self.spans[name].start, self.spans[name].stop
        row["is_scripted"], row["placement"] = self.is_scripted, packed(self.placement)

    def command(self, name: str) -> slice:
        """The slice of all the commands' numbers that has its "torque", "target_velocity", "control" or "target"."""
        n = 3 * self.tree_kernels.triples
        motors = self.spans["motors"]
        start = {
            "torque": 0,
            "target_velocity": n,
            "control": 2 * n,
            "target": 2 * n + 3 * (motors.stop - motors.start),
        }[name]
        size = self.nq if name == "target" else len(self.robot.actuator_names) if name == "control" else self.nv
        return slice(3 * self.spans["commands"].start + start, 3 * self.spans["commands"].start + start + size)

    def start(self) -> tuple[Array, Array]:
        """The first q and v, as the step has them."""
        thing = self.thing
        if not isinstance(thing, Body):
            return self.inward(thing.q, thing.v)
        if not self.nv:
            return np.zeros(0), np.zeros(0)
        R = thing.pose[:3, :3]
        q = np.concatenate([thing.pose[:3, 3], rotation.to_quaternion(R)])
        return self.inward(q, (thing.velocity.reshape(2, 3) @ R).ravel())

    def outward(self, q: Array, v: Array) -> tuple[Array, Array]:
        """Converts a state from the step's form to the user's, as new arrays."""
        return self.convert(q.copy(), v.copy(), is_outward=True)

    def inward(self, q: Array, v: Array) -> tuple[Array, Array]:
        return self.convert(q.copy(), v.copy(), is_outward=False)

    def convert(self, q: Array, v: Array, *, is_outward: bool, center: Array | None = None) -> tuple[Array, Array]:
        """Converts a state in place, between the step's form and the user's. `center` stands for its own."""
        center = self.center if center is None else center
        for i, j in self.floating:
            own_q, own_v = q[..., i : i + 7], v[..., j : j + 6]
            own_q[...], own_v[...] = stepping_tree.conversion(is_outward=is_outward)(own_q, own_v, center)
        return q, v

    def link_inertias(self) -> Array:
        """A `LinkInertia` for each link, as the model has them. That of a body that is not free is zero."""
        thing = self.thing
        if not isinstance(thing, Body):
            return table(LinkInertia, [(link.mass, link.center_of_mass, link.inertia) for link in thing.model.links])
        if (own := thing.mass_properties) is None:
            return zeros(LinkInertia, 1)
        return table(LinkInertia, [(own.mass, own.center_of_mass, own.inertia.matrix)])

    def frame_inertias(self, links: Array) -> Array:
        """(..., frames, 10), from its links'."""
        own = spatial_inertia(*(links[field] for field in LinkInertia._fields))
        bodies, X_BL = zip(*(self.anchors[link] for link in self.links), strict=True)
        parameters = to_parameters(transform_inertia(np.array(X_BL), own))
        merged = np.zeros((*links.shape[:-1], len(self.tree_kernels.tree.bodies), 10))
        for link, body in enumerate(bodies):
            if body != WORLD:
                merged[..., body, :] += parameters[..., link, :]
        return merged


def _robot_kernels(model: Model, known: dict[Any, TreeKernels]) -> TreeKernels:
    for joint in model.joints:
        if (fault := crossed_limits(joint)) is not None:
            raise joint.error(fault)
        if joint.type == "floating" and joint.name in model.actuated_joints:
            raise ModelError(f'The floating joint "{joint.name}" cannot be actuated. Drive its link by wrenches.')
    tree = stepping_tree.stepping_tree(model)
    is_placed = model.floating_joint is None or not np.array_equal(model.placement, np.eye(4))
    if (tree.digest, is_placed) not in known:
        known[tree.digest, is_placed] = TreeKernels(tree, is_driven=tree.nv > 0, is_placed=is_placed)
    return known[tree.digest, is_placed]
