"""The bundled arm, reaching for a point and pushing a cube."""

import numpy as np

from torsor.arguments import Array
from torsor.demos import ARM
from torsor.geometry import Box, Capsule
from torsor.inertia import mass_properties
from torsor.learning.distributions import LogUniform, Uniform
from torsor.learning.randomization import Ranges
from torsor.learning.task import Task
from torsor.robot import RobotBuilder, load
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World
from torsor.spatial import pose, rotation

_KP = np.array([4000.0, 8000.0, 4000.0, 600.0, 600.0, 200.0])
_SETTLING = 0.04  # kd over kp, in seconds.
_RANGES: Ranges = {
    "arm::*.mass": Uniform(0.9, 1.1, operation="scale"),
    "arm.kp": LogUniform(0.8, 1.25, operation="scale"),
    "arm.dry_friction": Uniform(0.0, 0.3),
    "arm.delay": Uniform(0.0, 0.02),
}


class ArmReach(Task):
    """Brings the tool to a goal. An action moves the servos' targets, at up to 1.5 rad/s."""

    action_size = 6
    max_episode_steps = 150
    _HOME = np.array([0.0, -1.2, 1.4, 0.0, 0.6, 0.0])
    _SPREAD = 0.6  # In radians.
    _SPEED = 1.5  # In rad/s.

    goals: Array
    """(worlds, 3): where the tool would be with each joint within 0.6 rad of its start."""

    def build(self) -> World:
        world = World()
        world.add_ground()
        world.add_robot("arm", load(ARM), q=self._HOME)
        return world

    def prepare(self, sim: Simulation) -> None:
        sim["arm"].servo(kp=_KP, kd=_SETTLING * _KP)
        self.goals = np.zeros((len(sim.time), 3))

    def ranges(self) -> Ranges:
        return _RANGES

    def reset(self, sim: Simulation, worlds: Array, rng: np.random.Generator) -> None:
        q = self._HOME + rng.uniform(-self._SPREAD, self._SPREAD, (len(worlds), 6))
        self.goals[worlds] = sim["arm"].robot.pose(q, "tool")[:, :3, 3]

    def act(self, sim: Simulation, actions: Array) -> None:
        arm = sim["arm"]
        limits = arm.robot.limits
        arm.target = np.clip(arm.target + self._SPEED * self.dt * self.frame_skip * actions, limits.lower, limits.upper)

    def observe(self, sim: Simulation) -> Array:
        arm = sim["arm"]
        return np.hstack([arm.q, arm.v, arm.target - arm.q, self._error(sim)])

    def reward(self, sim: Simulation, actions: Array) -> Array:
        reward: Array = -np.linalg.norm(self._error(sim), axis=1) - 0.01 * np.mean(actions**2, axis=1)
        return reward

    def _error(self, sim: Simulation) -> Array:
        error: Array = self.goals - sim["arm"].pose("tool")[:, :3, 3]
        return error


class ArmPush(Task):
    """Pushes a cube over the ground to a goal, with a finger. An action is the finger's velocity, up to 0.3 m/s."""

    action_size = 2
    max_episode_steps = 300
    _HOME = np.array([0.0, -1.1, 2.07, 0.0, np.pi / 2 - 0.97, 0.0])  # The finger points down, just above the ground.
    _TABLE = np.array([[0.35, -0.3], [0.72, 0.3]])  # The corners of where it may go.
    _SIDE = 0.06  # Of the cube, in metres.
    _SPEED = 0.3  # In m/s.

    goals: Array
    """(worlds, 2): each is 7 to 14 cm from where the cube starts."""

    def build(self) -> World:
        rod = [(Capsule(0.012, 0.1), pose((0.05, 0, 0), rotation.exp((0, np.pi / 2, 0))))]
        finger = RobotBuilder("finger").link("finger", mass_properties=mass_properties(rod, mass=0.1), shapes=rod)
        arm = load(ARM).attach(finger.frame("tip", "finger", pose=pose((0.1, 0, 0))).build(), "tool")
        world = World()
        world.add_ground(friction=0.5)
        world.add_robot("arm", arm, q=self._HOME, friction=0.3)
        world.add_body("cube", Box([self._SIDE] * 3), mass=0.2, position=(0.5, 0.03, self._SIDE / 2), friction=0.5)
        return world

    def prepare(self, sim: Simulation) -> None:
        sim["arm"].servo(kp=_KP, kd=_SETTLING * _KP)
        self._start = sim["arm"].pose("tip")[0]
        self.goals = np.zeros((len(sim.time), 2))

    def ranges(self) -> Ranges:
        return {**_RANGES, "cube.mass": LogUniform(0.1, 0.4), "cube.friction": Uniform(0.2, 0.8)}

    def reset(self, sim: Simulation, worlds: Array, rng: np.random.Generator) -> None:
        q = sim["cube"].q.copy()
        count = len(worlds)
        yaw = rng.uniform(-np.pi, np.pi, count)
        heading = rng.uniform(-1, 1, count)
        q[worlds, :2] += rng.uniform((0, -0.03), (0.03, 0.03), (count, 2))
        q[worlds, 3], q[worlds, 6] = np.cos(yaw / 2), np.sin(yaw / 2)
        way = np.column_stack([np.cos(heading), np.sin(heading)])
        sim["cube"].q = q
        self.goals[worlds] = q[worlds, :2] + rng.uniform(0.07, 0.14, (count, 1)) * way

    def act(self, sim: Simulation, actions: Array) -> None:
        """One Newton step on the targets, which also keeps the finger's height and direction."""
        arm = sim["arm"]
        target = arm.target
        X = arm.robot.pose(target, "tip")
        wanted = np.clip(X[:, :2, 3] + self._SPEED * self.dt * self.frame_skip * actions, *self._TABLE)
        turn = rotation.log(self._start[:3, :3] @ X[:, :3, :3].mT)
        motion = np.column_stack([turn, wanted - X[:, :2, 3], self._start[2, 3] - X[:, 2, 3]])
        arm.target = target + np.linalg.solve(arm.robot.jacobian(target, "tip"), motion[..., None])[..., 0]

    def observe(self, sim: Simulation) -> Array:
        arm = sim["arm"]
        X = sim["cube"].pose()
        tip = arm.pose("tip")[:, :2, 3]
        cube = X[:, :2, 3]
        rates = arm.velocity("tip")[:, 3:5], sim["cube"].velocity()[:, 2:5]
        return np.hstack([tip, cube - tip, self.goals - cube, X[:, :2, 0], *rates])

    def reward(self, sim: Simulation, actions: Array) -> Array:
        tip = sim["arm"].pose("tip")[:, :2, 3]
        cube = sim["cube"].q[:, :2]
        reward: Array = -np.linalg.norm(self.goals - cube, axis=1) - 0.1 * np.linalg.norm(cube - tip, axis=1)
        return reward
