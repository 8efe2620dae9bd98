"""A world of boxes, balls and simple robots, as PyBullet has it."""

import math

import numpy as np
import pybullet

import torsor as ts
from torsor.model.scene import Body
from torsor.spatial import inverse, rotation

DT = 1e-3


def engine(world: ts.World, seconds: float, torques=None):
    """For `trials`. Bullet's own damping is off, since no scene has any."""
    pybullet.connect(pybullet.DIRECT)
    pybullet.setGravity(*world.gravity)
    pybullet.setTimeStep(DT)
    things = {thing.name: (_add_body if isinstance(thing, Body) else _add_robot)(thing) for thing in world.scene.things}
    rows = {name: [] for name in things}
    for _ in range(round(seconds / DT) + 1):
        for name, (number, joints) in things.items():
            rows[name].append(_state(number, joints))
            if name in (torques or {}):
                pybullet.setJointMotorControlArray(number, joints, pybullet.TORQUE_CONTROL, forces=torques[name])
        pybullet.stepSimulation()
    pybullet.disconnect()
    return {name: tuple(map(np.array, zip(*states, strict=True))) for name, states in rows.items()}


def _state(number, joints):
    if joints:
        return tuple(zip(*(state[:2] for state in pybullet.getJointStates(number, joints)), strict=True))
    (position, (x, y, z, w)), (v, spin) = (
        pybullet.getBasePositionAndOrientation(number),
        pybullet.getBaseVelocity(number),
    )
    return (*position, w, x, y, z), (*spin, *v)


def _place(X):
    return X[:3, 3].tolist(), np.roll(rotation.to_quaternion(X[:3, :3]), -1).tolist()


def _shape(geometry):
    shape, (position, quaternion) = geometry.shape, _place(geometry.pose)
    place = {"collisionFramePosition": position, "collisionFrameOrientation": quaternion}
    if isinstance(shape, ts.Box):
        return pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=np.array(shape.size) / 2, **place)
    if isinstance(shape, ts.Sphere):
        return pybullet.createCollisionShape(pybullet.GEOM_SPHERE, radius=shape.radius)
    return pybullet.createCollisionShape(pybullet.GEOM_PLANE)


def _finish(number, link, surface, moments):
    """Bullet multiplies two surfaces' numbers."""
    material = {"lateralFriction": math.sqrt(surface.friction), "restitution": math.sqrt(surface.restitution)}
    pybullet.changeDynamics(number, link, linearDamping=0, angularDamping=0, **material)
    if moments is not None:
        pybullet.changeDynamics(number, link, localInertiaDiagonal=moments)


def _add_body(thing):
    own, (geometry,) = thing.mass_properties, thing.shapes
    number = pybullet.createMultiBody(own.mass if own else 0, _shape(geometry), -1, *_place(thing.pose))
    _finish(number, -1, geometry.surface, own and np.diagonal(own.inertia.matrix).tolist())
    pybullet.resetBaseVelocity(number, thing.velocity[3:], thing.velocity[:3])
    return number, []


def _add_robot(thing):
    (_, *links), joints, index = (
        thing.model.links,
        thing.model.joints,
        {link.name: k for k, link in enumerate(thing.model.links)},
    )
    moments, axes = zip(*(np.linalg.eigh(link.inertia) for link in links), strict=True)
    centers = [ts.pose(link.center_of_mass, R * np.linalg.det(R)) for link, R in zip(links, axes, strict=True)]
    shapes = [_shape(link.collisions[0]) for link in links]
    number = pybullet.createMultiBody(
        *(0, -1, -1, *_place(thing.model.placement)),
        linkMasses=[link.mass for link in links],
        linkCollisionShapeIndices=shapes,
        linkVisualShapeIndices=[-1] * len(links),
        linkPositions=[_place(joint.pose)[0] for joint in joints],
        linkOrientations=[_place(joint.pose)[1] for joint in joints],
        linkInertialFramePositions=[_place(X)[0] for X in centers],
        linkInertialFrameOrientations=[_place(X)[1] for X in centers],
        linkParentIndices=[index[joint.parent] for joint in joints],
        linkJointTypes=[pybullet.JOINT_PRISMATIC if j.type == "prismatic" else pybullet.JOINT_REVOLUTE for j in joints],
        linkJointAxis=[joint.axis.tolist() for joint in joints],
    )
    every = list(range(len(links)))
    pybullet.changeDynamics(number, -1, linearDamping=0, angularDamping=0)
    pybullet.setJointMotorControlArray(number, every, pybullet.VELOCITY_CONTROL, forces=[0] * len(every))
    for k, link in enumerate(links):
        _finish(number, k, link.collisions[0].surface, moments[k].tolist())
    for loop in thing.model.loops:
        a, b = index[loop.first] - 1, index[loop.second] - 1
        ends = (_place(inverse(centers[k]) @ X)[0] for k, X in ((a, loop.pose), (b, loop.second_pose)))
        pybullet.createConstraint(number, a, number, b, pybullet.JOINT_POINT2POINT, (0, 0, 0), *ends)
    return number, every
