"""One state and a batch, through the public methods, against Pinocchio on one thread."""

import numpy as np
import pinocchio as pin

import torsor as ts
from benchmarks.robots import G1, GO2, UR5, Vendor, random_states
from benchmarks.timing import by_turns, verdict

ROWS = 4096

# Ours, then each way that Pinocchio offers. Its fastest counts.
ONE_STATE = {
    "inverse dynamics": ("robot.inverse_dynamics(q, v, a)", "pin.rnea(model, data, pq, pv, pa)"),
    "forward dynamics": (
        "robot.forward_dynamics(q, v, a)",
        "pin.aba(model, data, pq, pv, pa)",
        "pin.aba(model, data, pq, pv, pa, WORLD)",
    ),
    "mass matrix": ("robot.mass_matrix(q)", "pin.crba(model, data, pq)", "pin.crba(model, data, pq, WORLD)"),
    "pose": (
        "robot.pose(q, frame)",
        "pin.forwardKinematics(model, data, pq); pin.updateFramePlacement(model, data, frame_id)",
        "pin.framesForwardKinematics(model, data, pq); data.oMf[frame_id]",
    ),
    "Jacobian": ("robot.jacobian(q, frame)", "pin.computeFrameJacobian(model, data, pq, frame_id, ALIGNED)"),
}
BATCH = {
    "inverse dynamics": ("robot.inverse_dynamics(Q, V, A)", "pin.rneaInParallel(1, pool, PQ, PV, PA)"),
    "forward dynamics": ("robot.forward_dynamics(Q, V, A)", "pin.abaInParallel(1, pool, PQ, PV, PA)"),
}


def main() -> None:
    ts.set_threads(1)
    prepared = {vendor: prepare(vendor) for vendor in (UR5, GO2, G1)}
    print(f"\n{'One state from Python':28}{'Torsor':>10}{'Pinocchio':>12}{'ratio':>8}{'target':>8}")
    for vendor, names in prepared.items():
        for label, statements in ONE_STATE.items():
            target = 1.5 if "dynamics" not in label else 2.0 if (vendor, label) == (UR5, "inverse dynamics") else 2.5
            ours, *theirs = by_turns(statements, names)
            print(row(f"{vendor.name} {label}", ours, min(theirs), target))
    print(f"\n{f'A row of {ROWS:,}':28}{'Torsor':>10}{'Pinocchio':>12}{'ratio':>8}{'target':>8}{'float32':>18}")
    for vendor, names in prepared.items():
        for label, (statement, peer) in BATCH.items():
            times = by_turns([statement, peer, statement.replace("Q, V, A", "*narrow")], names)
            ours, theirs, narrow = (seconds / ROWS for seconds in times)
            print(f"{row(f'{vendor.name} {label}', ours, theirs, 12 if vendor is G1 else 15)}{narrow * 1e9:7.0f} ns")
    ts.set_threads(None)


def prepare(vendor: Vendor) -> dict[str, object]:
    """The names that the statements use. The two engines are checked to agree on the states that are timed."""
    robot = vendor.load()
    model = pin.buildModelFromUrdf(str(vendor.path), *([pin.JointModelFreeFlyer()] if vendor.floating else []))
    Q, V, A = random_states(robot, ROWS)
    *peer, torques = ts.interop.to_pinocchio(robot, Q, V, A, robot.inverse_dynamics(Q, V, A))
    PQ, PV, PA = (np.ascontiguousarray(array).T for array in peer)  # A state to a column, as Eigen stores them.
    pool = pin.ModelPool(model, 1)
    np.testing.assert_allclose(pin.rneaInParallel(1, pool, PQ, PV, PA).T, torques, atol=1e-9)
    return {
        "robot": robot,
        "frame": vendor.frame,
        "Q": Q,
        "V": V,
        "A": A,
        "q": Q[0],
        "v": V[0],
        "a": A[0],
        "pin": pin,
        "model": model,
        "data": model.createData(),
        "pool": pool,
        "PQ": PQ,
        "PV": PV,
        "PA": PA,
        "pq": PQ[:, 0].copy(),
        "pv": PV[:, 0].copy(),
        "pa": PA[:, 0].copy(),
        "frame_id": model.getFrameId(vendor.frame),
        "WORLD": pin.Convention.WORLD,
        "ALIGNED": pin.LOCAL_WORLD_ALIGNED,
        "narrow": [array.astype(np.float32) for array in (Q, V, A)],
    }


def row(label: str, ours: float, theirs: float, target: float) -> str:
    ratio = theirs / ours
    return (
        f"{label:28}{ours * 1e9:7.0f} ns{theirs * 1e9:9.0f} ns{ratio:8.1f}{target:8.1f}  {verdict(ratio >= target):6}"
    )
