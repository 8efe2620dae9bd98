"""Derivatives, and a controller that is written as a user would, against Pinocchio. One state from Python."""

import numpy as np
import pinocchio as pin

import torsor as ts
from benchmarks.dynamics import prepare, row
from benchmarks.robots import FOLDER, G1, GO2, UR5, random_states
from benchmarks.timing import by_turns
from torsor.spatial import rotation

DERIVATIVES = {
    "inverse dynamics": (
        "robot.inverse_dynamics_derivatives(q, v, a)",
        "pin.computeRNEADerivatives(model, data, pq, pv, pa)",
        2.0,
    ),
    "forward dynamics": (
        "robot.forward_dynamics_derivatives(q, v, a)",
        "pin.computeABADerivatives(model, data, pq, pv, pa)",
        1.5,
    ),
}
PANDA, TOOL = FOLDER / "panda_description/urdf/panda.urdf", "panda_hand_tcp"
FINGERS = ["panda_finger_joint1", "panda_finger_joint2"]
DAMPING, IDENTITY = 1e-4 * np.eye(6), np.eye(7)


def main() -> None:
    print(f"\n{'Derivatives':28}{'Torsor':>10}{'Pinocchio':>12}{'ratio':>8}{'target':>8}")
    for vendor in (UR5, GO2, G1):
        names = prepare(vendor)
        for label, (*statements, target) in DERIVATIVES.items():
            print(row(f"{vendor.name} {label}", *by_turns(statements, names), target))

    robot = ts.load(PANDA, mimic=False).lock(FINGERS)
    (q, other), (v, _), _ = random_states(robot, 2)
    names = {"ours": in_torsor(robot), "theirs": in_pinocchio(robot), "q": q, "v": v, "goal": robot.pose(other, TOOL)}
    np.testing.assert_allclose(*(names[name](q, v, names["goal"]) for name in ("ours", "theirs")), atol=1e-9)
    print(f"\n{'Operational-space control':28}{'Torsor':>10}{'with NumPy':>12}{'ratio':>8}{'target':>8}")
    print(row("Panda", *by_turns(["ours(q, v, goal)", "theirs(q, v, goal)"], names), 10.0))


def law(q, v, error, J, drift, M, bias, rest, effort):
    """Khatib's, with a posture in the null space. Both rivals run these same lines."""
    response = np.linalg.solve(M, J.T)
    inertia = np.linalg.inv(J @ response + DAMPING)
    force = inertia @ (100 * error - 20 * (J @ v) - drift)
    posture = (IDENTITY - J.T @ inertia @ response.T) @ (M @ (10 * (rest - q) - 6 * v))
    return np.clip(J.T @ force + posture + bias, -effort, effort)


def in_torsor(robot: ts.Robot) -> ts.Kernel:
    rest, effort, zero = robot.neutral(), robot.limits.effort, np.zeros(robot.nv)

    @ts.compile(shapes={"goal": (4, 4)})
    def torque(q, v, goal):
        X = robot.pose(q, TOOL)
        error = np.concatenate([rotation.log(goal[:3, :3] @ X[:3, :3].T), goal[:3, 3] - X[:3, 3]])
        J, drift = robot.jacobian(q, TOOL), robot.acceleration(q, v, zero, TOOL)
        return law(q, v, error, J, drift, robot.mass_matrix(q), robot.inverse_dynamics(q, v, zero), rest, effort)

    return torque


def in_pinocchio(robot: ts.Robot):
    whole = pin.buildModelFromUrdf(str(PANDA))
    model = pin.buildReducedModel(whole, [whole.getJointId(name) for name in FINGERS], pin.neutral(whole))
    data, tool, aligned = model.createData(), model.getFrameId(TOOL), pin.LOCAL_WORLD_ALIGNED
    rest, effort, zero = robot.neutral(), robot.limits.effort, np.zeros(robot.nv)

    def torque(q, v, goal):
        pin.forwardKinematics(model, data, q, v, zero)
        X = pin.updateFramePlacement(model, data, tool)
        error = np.concatenate([goal[:3, 3] - X.translation, pin.log3(goal[:3, :3] @ X.rotation.T)])
        drift = pin.getFrameClassicalAcceleration(model, data, tool, aligned).vector
        J = pin.computeFrameJacobian(model, data, q, tool, aligned)
        return law(
            q, v, error, J, drift, pin.crba(model, data, q), pin.nonLinearEffects(model, data, q, v), rest, effort
        )

    return torque
