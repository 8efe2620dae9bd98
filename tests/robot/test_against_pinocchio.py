import numpy as np
import pinocchio as pin
import pytest

import torsor as ts
from benchmarks.robots import FOLDER, GO2
from tests.compare import close
from tests.robots import random_state
from tests.sampling import every, first
from torsor.dynamics import aba, crba, jacobians, kinematics, rnea
from torsor.dynamics.tree import build_tree
from torsor.interop import from_pinocchio, to_pinocchio

FILES = [path for path in sorted(FOLDER.rglob("*.urdf")) if path.name != "ur3.urdf"]  # That one has no link.
SWAP = [3, 4, 5, 0, 1, 2]


def peer(path, robot):
    """Pinocchio's model and data, and the matrix that takes our v to theirs."""
    model = pin.buildModelFromUrdf(str(path), *([pin.JointModelFreeFlyer()] if robot.floating else []))
    P = to_pinocchio(robot, robot.neutral(), np.eye(robot.nv), joint_names=model.names).v.T
    return model, model.createData(), P


@pytest.mark.parametrize("floating", [False, True], ids=["fixed", "floating"])
@pytest.mark.parametrize("path", every(4, FILES), ids=[f"{path.parts[-3]}/{path.stem}" for path in FILES])
def test_every_vendors_robot_agrees(path, floating):
    """On plain numbers, since compiling them all takes many minutes. `test_compiled_code_agrees` does a sample."""
    robot = ts.load(path, floating=floating, mimic=False)
    tree, (model, data, P), (q, v, a) = build_tree(robot.model), peer(path, robot), random_state(robot)
    tau = rnea.inverse_dynamics(tree, q, v, a)
    theirs = to_pinocchio(robot, q, v, a, tau)
    close(theirs.tau, pin.rnea(model, data, theirs.q, theirs.v, theirs.a), 1e-10, floor=1e-300)
    M = crba.mass_matrix(tree, q)
    close(P @ M @ P.T, pin.crba(model, data, theirs.q), 1e-10, floor=1e-300)

    pin.framesForwardKinematics(model, data, theirs.q)
    ids = [model.getFrameId(name, pin.BODY) for name in robot.link_names]
    close(kinematics.link_poses(tree, q), [data.oMf[k].homogeneous for k in ids], 1e-10, floor=1e-300)
    if robot.nv:
        J = jacobians.frame_jacobians(tree, q, frames=robot.link_names[::3], axes="world")[:, SWAP] @ P.T
        expected = [pin.computeFrameJacobian(model, data, theirs.q, k, pin.LOCAL_WORLD_ALIGNED) for k in ids[::3]]
        close(J, np.reshape(expected, J.shape), 1e-10, floor=1e-300)
        if np.linalg.matrix_rank(M) == robot.nv:
            close(aba.forward_dynamics(tree, q, v, tau), a, max(1e-10, 1e-16 * np.linalg.cond(M)), floor=1e-300)
        else:
            with pytest.raises(ts.RobotPhysicsError):
                aba.forward_dynamics(tree, q, v, tau)


@pytest.mark.parametrize(
    ("name", "floating"), first(2, [("ur5_robot", False), ("go2", True), ("kinova", False), ("g1_29dof_rev_1_0", True)])
)
def test_compiled_code_agrees(name, floating):
    (path,) = (path for path in FILES if path.stem == name)
    robot = ts.load(path, floating=floating)
    (model, data, P), (Q, V, A), frame = peer(path, robot), random_state(robot, size=11), robot.link_names[-2]
    batch = to_pinocchio(robot, Q, V, robot.forward_dynamics(Q, V, A), A)
    for row, (q, v, a) in enumerate(zip(Q, V, A, strict=True)):
        theirs, k = to_pinocchio(robot, q, v, a, robot.inverse_dynamics(q, v, a)), model.getFrameId(frame, pin.BODY)
        close(theirs.tau, pin.rnea(model, data, theirs.q, theirs.v, theirs.a), 1e-10, floor=1e-300)
        close(batch.a[row], pin.aba(model, data, theirs.q, theirs.v, batch.tau[row]), 1e-10, floor=1e-300)
        close(P @ robot.mass_matrix(q) @ P.T, pin.crba(model, data, theirs.q), 1e-10, floor=1e-300)
        close(
            robot.jacobian(q, frame, axes="local")[SWAP] @ P.T,
            pin.computeFrameJacobian(model, data, theirs.q, k),
            1e-10,
            floor=1e-300,
        )
        pin.framesForwardKinematics(model, data, theirs.q)
        close(robot.pose(q, frame), data.oMf[k].homogeneous, 1e-10, floor=1e-300)


def test_the_other_terms_agree():
    robot = GO2.load()
    (model, data, P), (q, v, a) = peer(GO2.path, robot), random_state(robot)
    (pq, pv, pa, _), k, aligned = to_pinocchio(robot, q, v, a), model.getFrameId("FL_foot"), pin.LOCAL_WORLD_ALIGNED
    close(P @ robot.coriolis_matrix(q, v) @ P.T, pin.computeCoriolisMatrix(model, data, pq, pv), 1e-10, floor=1e-300)
    close(P @ robot.inverse_mass_matrix(q) @ P.T, pin.computeMinverse(model, data, pq), 1e-10, floor=1e-300)
    close(robot.centroidal_matrix(q)[SWAP] @ P.T, pin.computeCentroidalMap(model, data, pq), 1e-10, floor=1e-300)
    close(robot.center_of_mass(q), pin.centerOfMass(model, data, pq), 1e-10, floor=1e-300)
    close(robot.potential_energy(q), pin.computePotentialEnergy(model, data, pq), 1e-10, floor=1e-300)
    close(
        robot.difference(robot.integrate(q, v), from_pinocchio(robot, pin.integrate(model, pq, pv)).q) + 1,
        1,
        1e-10,
        floor=1e-300,
    )
    pin.computeJointJacobiansTimeVariation(model, data, pq, pv)
    close(
        robot.jacobian_dot(q, v, "FL_foot")[SWAP] @ P.T,
        pin.getFrameJacobianTimeVariation(model, data, k, aligned),
        1e-10,
        floor=1e-300,
    )
    pin.forwardKinematics(model, data, pq, pv, pa)
    close(
        robot.acceleration(q, v, a, "FL_foot")[SWAP],
        pin.getFrameClassicalAcceleration(model, data, k, aligned).vector,
        1e-10,
        floor=1e-300,
    )
    pin.rnea(model, data, pq, pv, pa)
    reactions = [data.f[model.getJointId(name)].vector[SWAP] for name in robot.joint_names]
    close(robot.reaction_wrenches(q, v, a, axes="local"), reactions, 1e-10, floor=1e-300)
