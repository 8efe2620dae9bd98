"""The rows of docs/guides/migrating.md hold in the engines that they name."""

import mujoco
import numpy as np
import pinocchio as pin
import pybullet
import pytest

import torsor as ts
from tests.compare import close
from tests.robots import random_state
from torsor import interop
from torsor.spatial import rotation

SWAP = [3, 4, 5, 0, 1, 2]  # Between angular first and linear first.


@pytest.fixture(scope="module")
def arm():
    return ts.load(ts.demos.ARM)


@pytest.fixture
def bullet():
    pybullet.connect(pybullet.DIRECT)
    yield pybullet
    pybullet.disconnect()


def test_pinocchios_calls_give_the_same_numbers(arm):
    model = pin.buildModelFromUrdf(str(ts.demos.ARM))
    data, frame = model.createData(), model.getFrameId("tool")
    q, v, a = random_state(arm)
    p = interop.to_pinocchio(arm, q).q
    assert model.nq == arm.nq + 1  # For its continuous joint.

    close(interop.to_pinocchio(arm, arm.neutral()).q, pin.neutral(model), 1e-9)
    close(interop.to_pinocchio(arm, arm.integrate(q, v)).q, pin.integrate(model, p, v), 1e-9)
    close(arm.difference(q, q + v / 10), pin.difference(model, p, pin.integrate(model, p, v / 10)), 1e-9)
    close(arm.inverse_dynamics(q, v, a), pin.rnea(model, data, p, v, a), 1e-9)
    close(arm.inverse_dynamics(q, v, 0 * v), pin.nonLinearEffects(model, data, p, v), 1e-9)
    close(arm.forward_dynamics(q, v, a), pin.aba(model, data, p, v, a), 1e-9)
    close(arm.mass_matrix(q), pin.crba(model, data, p), 1e-9)
    close(arm.inverse_mass_matrix(q), pin.computeMinverse(model, data, p), 1e-9)
    close(arm.coriolis_matrix(q, v), pin.computeCoriolisMatrix(model, data, p, v), 1e-9)
    close(arm.gravity_torque(q), pin.computeGeneralizedGravity(model, data, p), 1e-9)
    close(arm.inverse_dynamics_derivatives(q, v, a), pin.computeRNEADerivatives(model, data, p, v, a), 1e-9)
    close(arm.forward_dynamics_derivatives(q, v, a), pin.computeABADerivatives(model, data, p, v, a), 1e-7)

    pin.forwardKinematics(model, data, p, v, a)
    close(arm.pose(q, "tool"), pin.updateFramePlacement(model, data, frame).homogeneous, 1e-9)
    pin.computeJointJacobiansTimeVariation(model, data, p, v)
    for axes, reference in (("world", pin.LOCAL_WORLD_ALIGNED), ("local", pin.LOCAL)):
        on = (model, data, frame, reference)
        close(arm.velocity(q, v, "tool", axes=axes)[SWAP], pin.getFrameVelocity(*on).vector, 1e-9)
        close(arm.acceleration(q, v, a, "tool", axes=axes)[SWAP], pin.getFrameClassicalAcceleration(*on).vector, 1e-9)
        close(
            arm.jacobian(q, "tool", axes=axes)[SWAP], pin.computeFrameJacobian(model, data, p, frame, reference), 1e-9
        )
    rate = pin.getFrameJacobianTimeVariation(model, data, frame, pin.LOCAL_WORLD_ALIGNED)
    close(arm.jacobian_dot(q, v, "tool")[SWAP], rate, 1e-9)
    at_origin = ts.spatial.transform_motion(arm.pose(q, "tool"), arm.velocity(q, v, "tool", axes="local"))
    close(at_origin[SWAP], pin.getFrameVelocity(model, data, frame, pin.WORLD).vector, 1e-9)

    close(rotation.exp(v[:3]), pin.exp3(v[:3]), 1e-9)
    close(rotation.pose_exp(v), pin.exp6(v[SWAP]).homogeneous, 1e-9)
    assert arm.mass == pytest.approx(pin.computeTotalMass(model) + arm.parameters["base.mass"])


def test_pinocchios_floating_base_gives_the_same_numbers_through_the_conversion():
    dog = ts.load(ts.demos.QUADRUPED, floating=True)
    model = pin.buildModelFromUrdf(str(ts.demos.QUADRUPED), pin.JointModelFreeFlyer())
    data, (q, v, _) = model.createData(), random_state(dog)
    theirs, P = interop.to_pinocchio(dog, q, v), interop.to_pinocchio(dog, q, np.eye(dog.nv)).v.T

    close(dog.mass_matrix(q), P.T @ pin.crba(model, data, theirs.q) @ P, 1e-9)
    close(dog.center_of_mass(q), pin.centerOfMass(model, data, theirs.q), 1e-9)
    close(dog.centroidal_matrix(q), pin.ccrba(model, data, theirs.q, theirs.v)[SWAP] @ P, 1e-9)


def test_mujocos_calls_give_the_same_numbers(arm):
    model = mujoco.MjModel.from_xml_path(str(ts.demos.ARM))
    assert (model.opt.timestep, model.geom_friction[0, 0], model.opt.cone) == (
        0.002,
        1,
        mujoco.mjtCone.mjCONE_PYRAMIDAL,
    )
    assert mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, "tool") == -1  # A URDF's welded links are fused.
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
    data, hand, (q, v, tau) = mujoco.MjData(model), model.body("hand").id, random_state(arm)
    data.qpos, data.qvel, data.qfrc_applied = q, v, tau
    mujoco.mj_forward(model, data)

    M, J, V, moved = np.zeros((6, 6)), np.zeros((6, 6)), np.zeros(6), q.copy()
    mujoco.mj_fullM(model, data, M)
    mujoco.mj_jacBody(model, data, J[3:], J[:3], hand)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, hand, V, 0)
    mujoco.mj_integratePos(model, moved, v, 0.1)
    close(arm.mass_matrix(q), M, 1e-9)
    close(arm.jacobian(q, "hand"), J, 1e-9)
    close(arm.velocity(q, v, "hand"), V, 1e-9)
    close(arm.integrate(q, 0.1 * v), moved, 1e-9)
    close(arm.pose(q, "hand"), ts.pose(data.xpos[hand], data.xquat[hand]), 1e-9)
    close(arm.inverse_dynamics(q, v, 0 * v), data.qfrc_bias, 1e-9)
    close(arm.forward_dynamics(q, v, tau), data.qacc, 1e-7)

    data.xfrc_applied[hand] = tau  # A force and then a torque, at the centre of mass.
    mujoco.mj_forward(model, data)
    wrench = ts.spatial.transform_force(ts.pose(data.xipos[hand] - data.xpos[hand]), tau[SWAP])
    close(arm.forward_dynamics(q, v, tau, wrenches={"hand": wrench}), data.qacc, 1e-7)


def test_mujoco_counts_passive_forces_and_its_poses_lag_a_step(tmp_path):
    (path := tmp_path / "swing.xml").write_text("""<mujoco><worldbody><body name="bob">
      <joint name="hinge" axis="0 1 0" damping="0.5" stiffness="2"/> <geom size="0.1" pos="1 0 0"/>
    </body></worldbody></mujoco>""")
    swing, model = ts.load(path), mujoco.MjModel.from_xml_path(str(path))
    data, (q, v, a) = mujoco.MjData(model), np.array([[0.3], [2.0], [-1.0]])
    data.qpos, data.qvel, data.qacc = q, v, a
    mujoco.mj_inverse(model, data)
    close(swing.passive_torque(q, v), data.qfrc_passive, 1e-9)
    close(swing.inverse_dynamics(q, v, a) - swing.passive_torque(q, v), data.qfrc_inverse, 1e-9)

    mujoco.mj_step(model, data)
    assert data.qpos != q
    close(swing.pose(q, "bob")[:3, :3].ravel(), data.body("bob").xmat, 1e-9)


def test_pybullets_calls_give_the_same_numbers(bullet, tmp_path):
    text = ts.demos.ARM.read_text()  # PyBullet would give the massless link 1 kg.
    inertial = '<inertial><mass value="0"/><inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/></inertial>'
    (path := tmp_path / "arm.urdf").write_text(text.replace('"tool"/>\n</', f'"tool">{inertial}</link>\n</'))
    arm, hand = ts.load(path), 4
    body = bullet.loadURDF(str(path), useFixedBase=True, flags=bullet.URDF_USE_INERTIA_FROM_FILE)
    bullet.setGravity(0, 0, -9.81)
    q, v, a = (x.tolist() for x in random_state(arm))
    for joint in range(arm.nv):
        bullet.resetJointState(body, joint, q[joint], v[joint])
    assert bullet.getNumJoints(body) == arm.nv + 1  # It counts the fixed one.

    X, V = arm.pose(q, "hand"), arm.velocity(q, v, "hand")
    link = bullet.getLinkState(body, hand, computeLinkVelocity=True, computeForwardKinematics=True)
    center = ts.spatial.transform_point(X, arm.parameters["hand.center_of_mass"])
    close(X, ts.pose(link[4], interop.quaternion_from_xyzw(link[5])), 1e-6)
    close(center, link[0], 1e-6)
    close([*V[:3], *V[3:] + np.cross(V[:3], center - X[:3, 3])], [*link[7], *link[6]], 1e-6)
    close(arm.jacobian(q, "hand")[SWAP], np.vstack(bullet.calculateJacobian(body, hand, [0, 0, 0], q, v, a)), 1e-6)
    close(arm.mass_matrix(q), bullet.calculateMassMatrix(body, q), 1e-6)
    close(arm.inverse_dynamics(q, v, a), bullet.calculateInverseDynamics(body, q, v, a), 1e-6)
    turn = interop.quaternion_from_xyzw(bullet.getQuaternionFromEuler(q[:3]))
    close(rotation.from_euler("xyz", q[:3]), rotation.from_quaternion(turn), 1e-6)


def test_pybullets_defaults_are_as_the_manual_warns(bullet, arm):
    settings, body = bullet.getPhysicsEngineParameters(), bullet.loadURDF(str(ts.demos.ARM), useFixedBase=True)
    assert (settings["fixedTimeStep"], settings["gravityAccelerationZ"]) == (1 / 240, 0)
    assert bullet.getDynamicsInfo(body, 6)[0] == 1  # The link with no <inertial>.
    assert not np.allclose(bullet.getDynamicsInfo(body, 0)[2], np.diag(arm.parameters["turret.inertia"]), rtol=0.01)

    ball = bullet.createMultiBody(
        1, bullet.createCollisionShape(bullet.GEOM_SPHERE, radius=0.1), basePosition=(5, 0, 0)
    )
    bullet.resetBaseVelocity(ball, (1, 0, 0))
    bullet.setGravity(0, 0, -9.81)
    for _ in range(120):
        bullet.stepSimulation()
    assert bullet.getBaseVelocity(ball)[0][0] < 0.99  # Damping slows it,
    assert abs(bullet.getJointState(body, 1)[0]) < 0.01  # and motors hold the arm up.

    size = bullet.createCollisionShape(bullet.GEOM_BOX, halfExtents=(1, 2, 3))
    box = bullet.createMultiBody(0, size, basePosition=(0, 10, 0))
    assert bullet.rayTest((0, 10, 4), (0, 10, 0))[0][:3] == (box, -1, pytest.approx(0.25, abs=1e-3))


def test_pybullets_base_is_its_centre_of_mass_and_its_velocity_is_in_the_worlds_axes(bullet, arm):
    turn = rotation.from_euler("xyz", (np.pi / 2, 0, 0))
    body = bullet.loadURDF(str(ts.demos.ARM), (0, 0, 0), interop.quaternion_to_xyzw(rotation.to_quaternion(turn)))
    start = bullet.getBasePositionAndOrientation(body)[0]
    close(turn @ arm.parameters["base.center_of_mass"], start, 1e-6)

    bullet.resetBaseVelocity(body, (0, 0, 1))
    bullet.stepSimulation()
    close(np.subtract(bullet.getBasePositionAndOrientation(body)[0], start), (0, 0, 1 / 240), 1e-4)


def test_pybullet_multiplies_frictions_and_forgets_a_force_after_a_step(bullet):
    floor = bullet.createMultiBody(0, bullet.createCollisionShape(bullet.GEOM_PLANE))
    shape = bullet.createCollisionShape(bullet.GEOM_BOX, halfExtents=(0.5, 0.5, 0.1))
    slab = bullet.createMultiBody(1, shape, basePosition=(0, 0, 0.1))
    for body, friction in ((floor, 0.5), (slab, 0.4)):
        bullet.changeDynamics(body, -1, lateralFriction=friction, linearDamping=0)
    bullet.setGravity(0, 0, -10)
    bullet.applyExternalForce(slab, -1, (3 * 240, 0, 0), (0, 0, 0.1), bullet.WORLD_FRAME)
    for _ in range(240):
        bullet.stepSimulation()
    assert bullet.getBaseVelocity(slab)[0][0] == pytest.approx(3 - 0.5 * 0.4 * 10, abs=0.05)
