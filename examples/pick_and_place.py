"""Plans an arm's way to a cube and around a post with it, and carries that out in simulation with a friction grasp."""

import numpy as np

import torsor as ts
from torsor.planning import find_path, inverse_kinematics, retime, straight_path
from torsor.spatial import rotation

PICK, PLACE = (0.45, -0.35), (0.45, 0.35)
HOME = {"pan": -1.2, "shoulder": -1.3, "elbow": 1.4, "wrist_pitch": 1.2}

world = ts.World()
world.add_ground(friction=0.8)
world.add_robot("arm", ts.load(ts.demos.ARM).attach(ts.load(ts.demos.GRIPPER), "tool"), q=HOME, friction=0.8)
world.add_body("cube", ts.Box((0.05, 0.05, 0.05)), mass=0.2, position=(*PICK, 0.025), friction=0.8)
world.add_body("post", ts.Box((0.25, 0.08, 0.4)), position=(0.55, 0, 0.2), static=True)

sim, empty = ts.Simulation(world), world.checker("arm")
arm, robot = sim["arm"], empty.robot
joints, fingers = robot.joint_names[:6], robot.v_index(["left_finger", "right_finger"])
arm.servo(kp=[2000.0] * 6 + [100.0] * 2, kd=[50.0] * 6 + [10.0] * 2)
squeeze = np.zeros(robot.nv)


def over(place, height):
    """The gripper points down."""
    return ts.pose((*place, 0.04 + height), rotation.exp((0, np.pi / 2, 0)))


def follow(path):
    """Times a path, runs it on the servos with the torques that it needs, and gives its end."""
    if not path.success:
        raise SystemExit(path.message)
    motion = retime(robot, path.waypoints, velocity=1.5, acceleration=6.0)
    q, v, a = motion.sample(np.linspace(0, motion.duration, int(motion.duration / sim.dt) + 2)[1:])
    sim.rollout({"arm.target": q, "arm.target_velocity": v, "arm.torque": robot.inverse_dynamics(q, v, a) + squeeze})
    return path.waypoints[-1]


def travel(checker, q, target):
    reach = inverse_kinematics(robot, "grasp", target, q0=q, checker=checker, margin=0.02)
    if not reach.success:
        raise SystemExit(reach.message)
    return follow(find_path(checker, q, reach.q, joints=joints, margin=0.02))


def grip(q, force):
    squeeze[fingers] = force
    arm.torque = robot.gravity_torque(q) + squeeze
    sim.step(300)


q = travel(empty, arm.q, over(PICK, 0.1))
q = follow(straight_path(robot, "grasp", q, over(PICK, 0), checker=empty))
grip(q, 15.0)

loaded = empty.holding("cube", "grasp", q)
q = follow(straight_path(robot, "grasp", q, over(PICK, 0.1), checker=loaded))
q = travel(loaded, q, over(PLACE, 0.1))
q = follow(straight_path(robot, "grasp", q, over(PLACE, 0), checker=loaded))
grip(q, 0.0)
follow(straight_path(robot, "grasp", q, over(PLACE, 0.1)))

miss = np.linalg.norm(sim["cube"].q[:3] - (*PLACE, 0.025))
print(f"After {sim.time:.1f} s the cube is {1000 * miss:.2f} mm from its goal.")
