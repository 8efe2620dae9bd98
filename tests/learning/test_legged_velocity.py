import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import torsor as ts
from benchmarks.robots import FOLDER, G1, GO2
from tests.compare import close
from tests.mujoco_files import PUBLIC
from tests.sampling import first
from torsor.learning import LeggedVelocity, QuadrupedVelocity, VectorEnv
from torsor.learning.tasks.legged.rewards import TERMS
from torsor.spatial import rotation

PAWS = "FL_foot", "FR_foot", "RL_foot", "RR_foot"
GYM = Path(gymnasium.__file__).parent / "envs/mujoco/assets"
HUMAN = FOLDER / "human_description/robots/human.urdf"
BARE = FOLDER / "simple_humanoid_description/urdf/simple_humanoid_classical.urdf"
GO1 = PUBLIC / "unitree_go1/go1.xml"


def hexapod():
    """Each leg is two rods that hang straight down, on joints that pitch."""
    body, rod = ts.Box((0.6, 0.2, 0.05)), [(ts.Capsule(0.01, 0.1), ts.pose((0, 0, -0.05)))]
    builder = ts.RobotBuilder("hexapod")
    builder.link("body", mass_properties=ts.inertia.mass_properties(body, mass=3.0), shapes=body)
    builder.joint("root", "floating", "world", "body", pose=ts.pose((1, 2, 3), rotation.exp((0, 0, 1))))
    for k, (x, y) in enumerate((x, y) for y in (0.15, -0.15) for x in (0.25, 0, -0.25)):
        for link, parent, place in ((f"thigh{k}", "body", (x, y, 0)), (f"shin{k}", f"thigh{k}", (0, 0, -0.1))):
            builder.link(link, mass_properties=ts.inertia.mass_properties(rod, mass=0.1), shapes=rod)
            builder.joint(
                f"to_{link}", "revolute", parent, link, axis=(0, 1, 0), pose=ts.pose(place), lower=-2, upper=2
            )
    return builder.build()


def started(task, count=2, **options):
    envs = VectorEnv(task, count, randomize=False, **options)
    envs.reset(seed=0)
    return envs


ANYMAL = FOLDER / "anymal_c_simple_description/urdf/anymal.urdf"
SOLO = FOLDER / "solo_description/robots/solo.urdf"
TROT = [0, 0.5, 0.5, 0]
STANCES = {  # The robot, its feet, their phases, and the size of an action.
    "Go2": (GO2.path, PAWS, TROT, 12),
    "G1": (G1.path, ("left_ankle_roll_link", "right_ankle_roll_link"), [0, 0.5], 12),
    "walker": (GYM / "walker2d.xml", ("foot", "foot_left"), [0.5, 0], 6),
    "cheetah": (GYM / "half_cheetah.xml", ("bfoot", "ffoot"), [0, 0.5], 6),
    "hopper": (GYM / "hopper.xml", ("foot",), [0.5], 3),
    "hexapod": (hexapod(), tuple(f"shin{k}" for k in range(6)), [0, 0.5, 0, 0.5, 0, 0.5], 12),
    # More quadrupeds.
    "ANYmal": (ANYMAL, ("LF_FOOT", "RF_FOOT", "LH_FOOT", "RH_FOOT"), TROT, 12),
    "Solo 8": (SOLO, ("FL_FOOT", "FR_FOOT", "HL_FOOT", "HR_FOOT"), TROT, 8),
    "Go1": (GO1, ("FR_calf", "FL_calf", "RR_calf", "RL_calf"), [0.5, 0, 0, 0.5], 12),
}


@pytest.mark.parametrize(("robot", "feet", "phases", "actions"), first(6, STANCES.values()), ids=list(STANCES))
def test_a_robots_feet_and_gait_are_found_and_it_stands_on_those_alone(robot, feet, phases, actions):
    if isinstance(robot, Path) and not robot.exists():
        pytest.skip(f"{robot} is not here.")
    task = LeggedVelocity(robot, fastest=(0, 0, 0))
    assert (task.feet, task.action_size) == (feet, actions)
    assert task._stance.phases.tolist() == phases
    envs = started(task)
    envs.sim["robot"].q = task.posture
    for _ in range(40):
        seen, _, terminated, _, info = envs.step(np.zeros((2, actions)))
        assert not terminated.any()
    touched, loads, _ = np.split(seen["privileged"], 3, axis=1)
    assert touched.all()
    close(loads.sum(axis=1), [1, 1], 0.05)
    assert not info["reward/collision"].any()


def test_a_planar_robot_stays_in_the_plane_that_it_starts_in():
    task = LeggedVelocity(GYM / "walker2d.xml", terrain=ts.terrain.rough(8.0, height=0.1))
    assert task.fastest.tolist() == [1, 0, 0]
    envs = started(task, 4)
    walker = envs.sim["robot"]
    start = walker.pose()
    walker.push([20, 20, 20, 50, 50, 0], 0.2)
    for action in np.random.default_rng(0).normal(0, 0.3, (15, 4, 6)):
        envs.step(action)
    moved = np.linalg.inv(start) @ walker.pose()
    close(moved[:, 1], np.tile([0, 1, 0, 0], (4, 1)), 0.01)
    assert np.abs(moved[:, 0, 2:]).min() > 1e-3


@pytest.mark.filterwarnings("ignore:The model lost")
@pytest.mark.parametrize("file", first(1, ["cassie_reduced.sdf", "cassie_v2.sdf"]), ids=["on a stand", "floating"])
def test_legs_with_loops_and_springs_stand_on_flat_rods_with_a_servo_for_each_freedom(file):
    with pytest.warns(ts.TorsorWarning, match='"left-achilles-spring-joint".* jam'):
        task = LeggedVelocity(FOLDER / "cassie_description/robots" / file, fastest=(0, 0, 0))
    motors = [f"{side}-{joint}-op" for side in ("left", "right") for joint in ("roll", "yaw", "pitch", "knee", "foot")]
    assert list(task.joints) == list(task.robot.actuated) == motors
    assert 0.9 < task.height < 1.1
    envs = started(task, 1)
    cassie = envs.sim["robot"]
    close(task.robot.assemble(cassie.q), cassie.q, 1e-6)
    cassie.q = task.posture
    for _ in range(100):
        envs.step(np.zeros((1, 10)))
    close(cassie.q[0, 2:7], task.posture[2:7], 0.05)
    assert np.ptp(envs.sim.contacts().point[:, 0]) > 0.15  # Both its heels and its toes are down.


def test_a_robot_that_is_drawn_lying_with_no_collision_shapes_stands_on_what_is_drawn():
    with pytest.raises(ts.ArgumentError, match=r"give up=\(0, 1, 0\)"):
        LeggedVelocity(HUMAN)
    task = LeggedVelocity(HUMAN, up=(0, 1, 0))
    assert task.feet == ("left_foot", "right_foot")
    left, right, head = task.robot.pose(task.posture, [*task.feet, "middle_head"])[:, :3, 3]
    assert left[1] > 0 > right[1]
    assert head[2] > 1.4 > 0.1 > max(left[2], right[2])


def test_forward_turns_the_base_and_a_foot_gives_a_bare_link_its_shape():
    soles = [ts.control.Foot(name, size=(0.2, 0.1), pose=ts.pose((0, 0, -0.1))) for name in ("l_ankle", "r_ankle")]
    task = LeggedVelocity(BARE, feet=soles, forward=(-1, 0, 0), posture={})
    assert task.robot.pose(task.posture, "l_ankle")[1, 3] < 0
    world = ts.World()
    world.add_ground()
    world.add_robot("robot", task.robot, q=task.posture)
    contacts = world.contacts(margin=1e-3)
    close(contacts.distance, np.zeros(8), 1e-9)
    close(np.ptp(contacts.point[:, 0]), 0.2, 1e-9)


def test_the_robot_is_taken_out_of_a_scene_and_gets_motors_for_legs_that_have_none(tmp_path):
    hexapod().save(path := tmp_path / "scene.xml")
    ball = '<body name="ball" pos="3 0 1"><freejoint/><geom size="0.1"/></body>'
    tail = '<body name="tail"><joint name="wag"/><geom size="0.01"/><body><joint name="idle"/></body></body>'
    text = (
        path.read_text()
        .replace("<worldbody>", f"<worldbody>{ball}")
        .replace('<body name="thigh0"', f'{tail}<body name="thigh0"')
    )
    path.write_text(text.replace("</mujoco>", '<actuator><motor joint="wag"/></actuator></mujoco>'))
    task = LeggedVelocity(path)
    assert "ball" not in task.robot.link_names
    assert task.robot.joint_names[1:] == task.robot.actuated == ("wag", *task.joints)
    assert task.action_size == 12


def test_a_base_that_is_a_point_mass_is_randomised():
    robot = hexapod().replace({"body.inertia": np.zeros((3, 3))})
    envs = VectorEnv(LeggedVelocity(robot), 2)
    envs.reset(seed=0)
    assert np.ptp(envs.sim.get("robot::body.mass")) > 0


def test_a_crawler_whose_file_has_a_floor_and_legs_outside_their_limits_stands_in_a_pit(tmp_path):
    legs = "".join(
        f"""<body euler="0 0 {angle}"><joint name="hip{angle}" axis="0 0 1" range="-30 30"/>
        <geom type="capsule" size="0.02" fromto="0 0 0 0.2 0 0"/>
        <body name="shin{angle}" pos="0.2 0 0"><joint name="knee{angle}" axis="0 1 0" range="40 80"/>
        <geom type="capsule" size="0.02" fromto="0 0 0 0.3 0 0"/></body></body>"""
        for angle in (45, 135, 225, 315)
    )
    (tmp_path / "crab.xml").write_text(
        f"""<mujoco><worldbody><geom type="plane" size="5 5 1"/>
        <body name="shell" pos="0 0 1"><freejoint/><geom size="0.08"/>{legs}</body></worldbody></mujoco>"""
    )
    task = LeggedVelocity(tmp_path / "crab.xml", terrain=ts.HeightField(np.full((9, 9), -1.0), 1.0), fastest=(0, 0, 0))
    assert task.feet == ("shin45", "shin135", "shin225", "shin315")
    envs = started(task)
    for _ in range(25):
        info = envs.step(np.zeros((2, 8)))[4]
    close(envs.sim["robot"].q[:, 2], np.full(2, task.height - 1), 0.05)
    assert not info["reward/collision"].any()


def test_a_files_own_servos_give_way_to_the_tasks_but_its_efforts_stay(tmp_path):
    path = tmp_path / "dog.xml"
    ts.load(ts.demos.QUADRUPED, floating=True).save(path)
    joints = ts.load(ts.demos.QUADRUPED).joint_names
    servos = "".join(f'<position joint="{joint}" kp="500" forcerange="-9 9"/>' for joint in joints)
    key = " ".join(map(str, [0, 0, 1, 1, 0, 0, 0, *[0, 0.9, -1.7] * 4]))
    text = path.read_text().split("<actuator>")[0].replace("</mujoco>", "")
    path.write_text(f'{text}<actuator>{servos}</actuator><keyframe><key name="home" qpos="{key}"/></keyframe></mujoco>')
    task = LeggedVelocity(path)
    close(task.posture[7:], [0, 0.9, -1.7] * 4, 1e-12)
    assert task.robot.actuator_names == ()
    assert task.robot.limits.effort[6:].tolist() == [9] * 12


def test_the_observation_and_every_term_are_what_the_manual_says():
    weights = dict.fromkeys(TERMS, 1.0)
    task = LeggedVelocity(ts.demos.QUADRUPED, weights=weights, kp=50.0, action_scale=0.3, period=0.4)
    envs = started(task, 3)
    dog, L, totals = envs.sim["robot"], task.height, dict.fromkeys(TERMS, 0.0)
    envs.task.commands[:] = command = np.array([(0.5, 0.1, -0.3), (0, 0, 0), (-0.2, 0, 0.4)])
    dog.q = dog.q + np.eye(19)[2] * [[0.05], [0], [-0.1]]
    last = np.zeros((3, 12))
    for k, action in enumerate(np.random.default_rng(0).uniform(-1.5, 1.5, (16, 3, 12)) - np.c_[[0, 0, 1.5]], start=1):
        seen, reward, terminated, _, info = envs.step(action)
        q, v, summary = dog.q, dog.v, envs.sim.read("contacts").reshape(3, -1, 8)
        up, angles, phase = rotation.from_quaternion(q[:, 3:7])[:, 2], (q - task.posture)[:, 7:], np.pi * k / 10
        is_moving = (command.any(axis=1) | (np.hypot(v[:, 3], v[:, 4]) > 0.25))[:, None]
        clock = is_moving * [np.sin(phase), np.cos(phase)]
        close(dog.target[:, 7:], task.posture[7:] + 0.3 * action, 1e-12)
        close(seen["velocity"], v[:, 3:6], 1e-6)
        close(seen["proprioception"], np.hstack([v[:, :3], up, command, angles, v[:, 6:], action, clock]), 1e-5)
        swings, feet = np.maximum(clock[:, :1] * [1, -1, -1, 1], 0), summary[:, :4]
        clearances = dog.pose(PAWS)[..., 2, 3] - 0.025
        wanted = {
            "alive": np.ones(3),
            "tracking": np.exp(-4 * np.sum((v[:, 3:5] - command[:, :2]) ** 2, axis=1)),
            "turning": np.exp(-4 * (v[:, 2] - command[:, 2]) ** 2),
            "gait": 1 - np.minimum(np.sum(np.minimum(3 * swings, 1) * feet[..., 3], axis=1) / (12 * 9.81), 1),
            "clearance": np.abs(clearances / (L / 4) - swings).mean(axis=1),
            "air_time": np.sum((feet[..., 7] - 0.2) * (feet[..., 7] > 0) * is_moving, axis=1),
            "bouncing": v[:, 5] ** 2,
            "rocking": np.sum(v[:, :2] ** 2, axis=1),
            "tilt": 1 - up[:, 2] ** 2,
            "height": (q[:, 2] / L - 1) ** 2,
            "posture": np.sum(angles**2, axis=1),
            "torque": np.sum((dog.applied_torque / 50) ** 2, axis=1),
            "action_rate": np.sum((action - last) ** 2, axis=1),
            "slip": np.sum(feet[..., :1] * dog.velocity(task.feet)[..., 3:5] ** 2, axis=(1, 2)),
            "collision": summary[:, 4:, 0].sum(axis=1),
        }
        for name in TERMS:
            close(info[f"reward/{name}"], wanted[name], 1e-9)
            totals[name] += np.abs(wanted[name]).sum()
        close(reward, sum(wanted.values()), 1e-9)
        last = action
        assert terminated.tolist() == ((q[:, 2] < L / 2) | (up[:, 2] < 0.5)).tolist()
        if terminated.any():
            break
    assert min(totals.values()) > 0


def test_the_reward_is_never_under_zero():
    envs = started(LeggedVelocity(ts.demos.QUADRUPED, weights={"action_rate": -100.0}))
    _, rewards, _, _, info = envs.step([[0.0] * 12, [0.1] * 12])
    assert rewards[0] > 0 == info["reward/floor"][0]
    assert rewards[1] == pytest.approx(0, abs=1e-12)


def test_the_bundled_quadrupeds_task_has_one_array_and_bounds_of_one():
    envs = started(QuadrupedVelocity())
    seen, rewards, *_ = envs.step(np.full((2, 12), 5.0))
    dog = envs.sim["dog"]
    standing = np.tile([0, 0.8409, -1.5], 4)
    close(dog.target[0, 7:], standing + 0.3, 1e-12)
    up = rotation.from_quaternion(dog.q[:, 3:7])[:, 2]
    parts = dog.v[:, 3:6], dog.v[:, :3], up, envs.task.commands, dog.q[:, 7:] - standing, dog.v[:, 6:], np.ones((2, 12))
    close(seen, np.hstack(parts), 1e-5)
    assert np.all((rewards >= 0) & (rewards <= 1.5))


def test_nothing_depends_on_how_high_the_ground_is():
    runs = []
    for level in (0.0, 3.0):
        envs = started(LeggedVelocity(ts.demos.QUADRUPED, terrain=ts.HeightField(np.full((9, 9), level), 1.0)))
        steps = [envs.step(action) for action in np.random.default_rng(0).uniform(-0.3, 0.3, (5, 2, 12))]
        runs.append(np.hstack([np.hstack([*seen.values(), rewards[:, None]]) for seen, rewards, *_ in steps]))
        close(steps[-1][0]["heights"], np.tile(envs.sim["robot"].q[:, 2:3] - level, 187), 1e-6)
    close(*runs, 1e-3)


def test_episodes_start_just_above_their_tiles_and_move_between_levels():
    grid = ts.terrain.grid(["rough", "stairs_down"], levels=3, size=4.0, difficulty=(0.3, 1.0))
    envs = started(task := LeggedVelocity(ts.demos.QUADRUPED, terrain=grid), 6, autoreset_mode="SameStep")
    envs.task.levels[:] = levels = [0, 1, 2, 1, 1, 0]
    envs.reset(seed=1)
    dog = envs.sim["robot"]
    assert np.abs(dog.q[:, 0] - grid.origins[levels, 0, 0]).max() <= 0.5
    gaps = envs.sim.raycast(dog.pose(PAWS)[..., :3, 3], (0, 0, -1), exclude="robot") - 0.025
    close(gaps.min(axis=1), np.full(6, task.height / 100), 1e-9)

    q = dog.q.copy()
    q[:3, 0] += 2.1  # These have walked off their tiles, the next stays, and the last two are upside down.
    q[:, 2] += 2.0
    q[4:, 3:7] = 0, 1, 0, 0
    dog.q = q
    envs._episodes.steps[:] = task.max_episode_steps
    assert envs.step(np.zeros((6, 12)))[4]["final_info"]["level"].tolist() == levels
    assert envs.task.levels.tolist() == [1, 2, 0, 1, 0, 0]

    q = dog.q.copy()
    q[0, 1] = 0.3
    dog.q = q
    _, _, terminated, truncated, _ = envs.step(np.zeros((6, 12)))
    assert truncated.tolist() == [True] + [False] * 5
    assert not terminated.any()


def test_new_heights_are_followed_by_the_next_episodes_and_by_a_pickle():
    field = ts.HeightField(np.zeros((9, 9)), 1.0)
    envs = started(LeggedVelocity(ts.demos.QUADRUPED, terrain=field))
    envs.sim.set("ground.heights", np.full((9, 9), -2.0))
    twin = pickle.loads(pickle.dumps(envs))
    twin.reset(options={"reset_mask": np.array([True, False])})
    close(twin.sim["robot"].q[:, 2] - twin.task.height, [-2, 0], 0.03)


@pytest.mark.parametrize(
    ("robot", "options", "message"),
    [
        (ts.load(ts.demos.QUADRUPED), {}, "floating=True"),
        (ts.demos.ARM, {}, "name its feet"),
        (ts.demos.BIPED, {"feet": "left_foot"}, "two feet or more"),
        (ts.demos.BIPED, {"forward": (0, 0, 2)}, "cannot be zero or parallel"),
        (GYM / "humanoidstandup.xml", {}, r"which are no feet.* up=\(-1, 0, 0\)"),
        (BARE, {}, r'end in no shapes.* feet=\[Foot\("[lr]_ankle"'),
        (ts.demos.BIPED, {"feet": ["left_foot", "right_fot"]}, 'no frame "right_fot"'),
        (ts.demos.BIPED, {"posture": "crouch"}, 'no configuration "crouch"'),
        (ts.demos.BIPED, {"joints": ["left_knee", "left_knee"]}, "each once"),
        (ts.demos.BIPED, {"joints": "left_knee", "actuated": "right_knee"}, '"left_knee" cannot be one'),
        (ts.demos.BIPED, {"weights": {"tilted": -1}}, 'no term of the reward "tilted".*"tilt"'),
        (ts.demos.BIPED, {"weights": dict.fromkeys(TERMS, 0)}, "Every weight is zero"),
        (ts.demos.BIPED, {"kp": 0}, "kp"),
        (ts.demos.BIPED, {"fastest": (1, -1, 1)}, "cannot be negative"),
        (ts.demos.BIPED, {"terrain": "rough"}, "terrain must be a HeightField"),
        (ts.demos.BIPED, {"terrain": ts.terrain.rough(2.0)}, "must reach over"),
    ],
)
def test_mistakes_are_explained(robot, options, message):
    with pytest.raises(ts.ArgumentError, match=message):
        LeggedVelocity(robot, **options)
