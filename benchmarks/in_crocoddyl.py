"""Crocoddyl's side of `optimal`, run in its own environment. It reads a problem a line, and writes its result."""

import json
import sys
import time

import crocoddyl as cr
import numpy as np
import pinocchio as pin


def shooting_problem(task: dict) -> cr.ShootingProblem:
    whole = pin.buildModelFromUrdf(task["urdf"])
    model = pin.buildReducedModel(whole, list(map(whole.getJointId, task["locked"])), pin.neutral(whole))
    state, x0 = cr.StateMultibody(model), np.append(task["start"], np.zeros(model.nv))
    residuals = {
        "reach": cr.ResidualModelFrameTranslation(state, model.getFrameId(task["frame"]), np.array(task["goal"])),
        "state": cr.ResidualModelState(state, x0),
        "effort": cr.ResidualModelControl(state),
    }

    def stage(weights: dict, dt: float) -> cr.IntegratedActionModelEuler:
        costs = cr.CostModelSum(state)
        for name, weight in weights.items():
            costs.addCost(name, cr.CostModelResidual(state, residuals[name]), 2 * weight)  # Its squares are halved.
        dynamics = cr.DifferentialActionModelFreeFwdDynamics(state, cr.ActuationModelFull(state), costs)
        action = cr.IntegratedActionModelEuler(dynamics, dt)
        action.u_lb, action.u_ub = -np.array(task["effort"]), np.array(task["effort"])
        return action

    return cr.ShootingProblem(x0, [stage(task["running"], task["dt"])] * task["steps"], stage(task["final"], 0.0))


def main() -> None:
    for line in sys.stdin:
        task = json.loads(line)
        problem = shooting_problem(task)
        problem.nthreads = 1
        solver, us = getattr(cr, task["solver"])(problem), [np.array(task["guess"])] * task["steps"]
        xs = problem.rollout(us)
        solver.solve(xs, us, 1, True)
        start = time.process_time()
        has_converged = solver.solve(xs, us, task["iterations"], True)
        seconds = time.process_time() - start
        result = {"seconds": seconds, "iterations": solver.iter + has_converged, "cost": solver.cost}
        print(json.dumps(result | {"version": cr.__version__}), flush=True)


if __name__ == "__main__":
    main()
