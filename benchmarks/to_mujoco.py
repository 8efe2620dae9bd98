"""A world as MuJoCo has it: the same shapes, masses, joints, exclusions and step."""

import math

import mujoco
import numpy as np

import torsor as ts
from torsor.geometry.hulls import convex_hull
from torsor.inertia.meshes import loaded
from torsor.model.scene import Body
from torsor.spatial import rotation

DT = 1e-3
_JOINTS = {"revolute": "HINGE", "continuous": "HINGE", "prismatic": "SLIDE", "ball": "BALL"}


def converted(world: ts.World, *, tuned: bool = False, servo: tuple[float, float] | None = None):
    """The model and its data."""
    model = described(world, tuned=tuned, servo=servo).compile()
    data = mujoco.MjData(model)
    data.qpos, data.qvel = start(world)
    return model, data


def start(world: ts.World):
    """The world's qpos and qvel."""
    return (np.concatenate(parts) for parts in zip(*map(_start, world.scene.things), strict=True))


def described(world: ts.World, *, tuned: bool = False, servo: tuple[float, float] | None = None):
    """The model's specification. With the gains of a `servo`, each actuated joint has one within its effort."""
    spec, scene = mujoco.MjSpec(), world.scene
    spec.compiler.degree, spec.compiler.fusestatic = False, True
    spec.option.timestep, spec.option.gravity = DT, scene.gravity
    for thing, shapes in zip(scene.things, world._shapes, strict=True):
        if isinstance(thing, Body):
            _add_body(spec, thing)
        else:
            _add_robot(spec, thing, shapes, servo)
    if tuned:
        surfaces = (g.surface for shapes in world._shapes for p in shapes.parts for _, g in p.pieces)
        _tune(spec, max((surface.restitution for surface in surfaces), default=0.0))
        if len(scene.things) == 1 and not isinstance(scene.things[0], Body) and not scene.things[0].model.loops:
            spec.option.integrator = mujoco.mjtIntegrator.mjINT_RK4  # For a lone robot, which touches nothing.
    return spec


def engine(world: ts.World, seconds: float, torques=None, *, tuned: bool = False):
    """For `trials`."""
    model, data = converted(world, tuned=tuned)
    forces = np.hstack([np.atleast_2d(torque) for torque in (torques or {None: []}).values()])
    Q, V = np.empty((round(seconds / DT) + 1, model.nq)), np.empty((round(seconds / DT) + 1, model.nv))
    mujoco.set_mju_user_warning(lambda _: None)  # Or else it writes a log file.
    for k, (q, v) in enumerate(zip(Q, V, strict=True)):
        q[:], v[:] = data.qpos, data.qvel
        data.qfrc_applied[: forces.shape[1]] = forces[k % len(forces)]
        mujoco.mj_step(model, data)
    mujoco.set_mju_user_warning(None)
    if data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number:
        raise FloatingPointError("MuJoCo diverged, and reset itself.")
    rows = {}
    for thing in world.scene.things:
        nq, nv = map(len, _start(thing))
        q, v, Q, V = Q[:, :nq], V[:, :nv], Q[:, nq:], V[:, nv:]
        if isinstance(thing, Body) and nq:
            v = np.hstack([(rotation.from_quaternion(q[:, 3:]) @ v[:, 3:, None])[..., 0], v[:, :3]])
        rows[thing.name] = q, v
    return rows


def _place(X):
    return {"pos": X[:3, 3], "quat": rotation.to_quaternion(X[:3, :3])}


def _start(thing):
    if not isinstance(thing, Body):
        return thing.q, thing.v  # At rest, the conventions agree.
    if thing.kind == "static":
        return np.zeros(0), np.zeros(0)
    return np.concatenate([*_place(thing.pose).values()]), np.append(
        thing.velocity[3:], thing.velocity[:3] @ thing.pose[:3, :3]
    )


def _weigh(body, mass, center, I):
    if mass:
        body.explicitinertial, body.mass, body.ipos = True, mass, center
        body.fullinertia = I[0, 0], I[1, 1], I[2, 2], I[0, 1], I[0, 2], I[1, 2]


def _add_body(spec, thing):
    body = spec.worldbody.add_body(name=thing.name, **_place(thing.pose))
    if own := thing.mass_properties:
        body.add_freejoint()
        _weigh(body, own.mass, own.center_of_mass, own.inertia.matrix)
    for geometry in thing.shapes:
        _add_geom(spec, body, geometry)


def _add_robot(spec, thing, shapes, servo):
    model, names = thing.model, [part.name for part in shapes.parts]
    bodies = {model.links[0].name: spec.worldbody.add_body(name=names[0], **_place(model.placement))}
    for joint in model.joints:
        if joint.type == "floating":
            bodies[joint.child].add_freejoint()
            continue
        body = bodies[joint.child] = bodies[joint.parent].add_body(
            name=f"{thing.name}::{joint.child}", **_place(joint.pose)
        )
        if joint.nv:
            kind, is_limited = getattr(mujoco.mjtJoint, f"mjJNT_{_JOINTS[joint.type]}"), np.isfinite(joint.lower[0])
            made = body.add_joint(name=joint.name, type=kind, axis=joint.axis, armature=joint.armature[0])
            made.damping[0], made.frictionloss = joint.damping[0], joint.friction[0]
            made.range = (joint.lower[0], joint.upper[0]) if is_limited else (0, 0)
            if servo:
                actuator = spec.add_actuator(name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
                actuator.set_to_position(*servo)
                actuator.forcerange = -joint.effort[0], joint.effort[0]
    for link in model.links:
        _weigh(bodies[link.name], link.mass, link.center_of_mass, link.inertia)
        for geometry in link.collisions:
            _add_geom(spec, bodies[link.name], geometry).conaffinity = int(thing.self_collision)
    for a, b in {(shapes.parts[a].cluster, shapes.parts[b].cluster) for a, b in shapes.excluded}:
        spec.add_exclude(bodyname1=names[a], bodyname2=names[b])
    for loop in model.loops:  # In a planar mechanism, a point does a hinge's work.
        joined = {
            "name1": bodies[loop.first].name,
            "name2": bodies[loop.second].name,
            "objtype": mujoco.mjtObj.mjOBJ_BODY,
        }
        spec.add_equality(type=mujoco.mjtEq.mjEQ_CONNECT, **joined).data[:3] = loop.pose[:3, 3]


def _add_geom(spec, body, geometry):
    shape, options = geometry.shape, _place(geometry.pose)
    match shape:
        case ts.Plane():
            options["size"] = 0, 0, 1
        case ts.HeightField():
            options = _add_height_field(spec, shape, geometry.pose)
        case ts.Box():
            options["size"] = np.array(shape.size) / 2
        case ts.Ellipsoid():
            options["size"] = shape.radii
        case ts.TriangleMesh() | ts.Mesh():
            options["meshname"] = str(id(shape))
            if spec.mesh(options["meshname"]) is None:
                spec.add_mesh(name=options["meshname"], uservert=convex_hull(loaded(shape, [])).vertices.ravel())
        case _:
            options["size"] = shape.radius, getattr(shape, "length", 0.0) / 2, 0
    name = type(shape).__name__.upper().removeprefix("TRIANGLE").replace("HEIGHT", "H")
    kind = getattr(mujoco.mjtGeom, "mjGEOM_" + name)
    return body.add_geom(type=kind, friction=(geometry.surface.friction, 0.005, 0.0001), density=0, **options)


def _add_height_field(spec, field, X):
    """Gives its geom's options. MuJoCo's is about its middle, from its lowest point up, with a row for each y."""
    heights, name = field.heights, str(id(field))
    half = (np.array(heights.shape) - 1) * field.spacing / 2
    size = *half, max(np.ptp(heights), 1e-9), 0.1
    spec.add_hfield(name=name, size=size, nrow=heights.shape[1], ncol=len(heights), userdata=heights.T.ravel())
    return _place(X @ ts.pose((*half, heights.min()))) | {"hfieldname": name}


def _tune(spec, restitution):
    """The most accurate settings that were found. A bounce is a spring, damped to give that restitution."""
    option = spec.option
    option.cone, option.impratio, option.noslip_iterations = mujoco.mjtCone.mjCONE_ELLIPTIC, 10, 3
    option.integrator, flags = mujoco.mjtIntegrator.mjINT_DISCRETE, mujoco.mjtEnableBit
    option.enableflags = (
        flags.mjENBL_PRIMALNOSLIP | flags.mjENBL_DIAGEXACT | (0 if restitution else flags.mjENBL_SPECULATIVE)
    )
    for part in (*spec.geoms, *spec.equalities):
        part.solref, part.solimp = (2 * DT, 1), (0.9999, 0.9999, 0.001, 0.5, 2)
    if restitution:
        option.integrator, ratio = (
            mujoco.mjtIntegrator.mjINT_EULER,
            -math.log(restitution) / math.hypot(math.pi, math.log(restitution)),
        )
        for geom in spec.geoms:
            geom.solref = -1e5, -2 * ratio * math.sqrt(1e5) - 1e-9
