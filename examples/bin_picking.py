"""A UR5e with a Robotiq 2F-85 takes a bushing from a bin and stands it on a shelf, planning against a scan of its cell.

    python examples/bin_picking.py [ur5e.xml 2f85.xml]

The two files are MuJoCo Menagerie's.
"""

import sys
from pathlib import Path

import numpy as np

import torsor as ts
from torsor.planning import AxisConstraint, find_path, retime, straight_path
from torsor.spatial import rotation

DATA = Path(__file__).parents[2] / "shared/data"
FILES = sys.argv[1:] or [DATA / "mjcf/universal_robots_ur5e/ur5e.xml", DATA / "robots/robotiq_2f85/2f85.xml"]
BIN, SHELF, HEIGHT = np.array([0.45, -0.3, 0.0]), np.array([0.4, 0.42, 0.15]), 0.05
DOWN = rotation.exp((np.pi, 0, 0))
LAG = 0.2  # The kd / kp of the file's servos, in seconds.


def bushing(outer=0.024, inner=0.016, sides=16):
    """A short tube, as a concave mesh."""
    profile = np.array([(outer, -HEIGHT / 2), (outer, HEIGHT / 2), (inner, HEIGHT / 2), (inner, -HEIGHT / 2)])
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    vertices = [(r * np.cos(angle), r * np.sin(angle), z) for angle in angles for r, z in profile]
    corners = ((0, 0), (1, 0), (1, 1), (0, 1))
    quads = np.array([[(i + a) % sides * 4 + (k + b) % 4 for a, b in corners] for i in range(sides) for k in range(4)])
    return ts.TriangleMesh(vertices, np.vstack([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]]))


def cell():
    arm = ts.load(FILES[0])
    robot = arm.attach(ts.load(FILES[1]), "attachment_site", prefix="g_").with_groups({"arm": arm.joint_names})
    world = ts.World()
    world.add_ground()
    world.add_robot("ur", robot, q=dict(zip(arm.joint_names, arm.configurations["home"], strict=True)))
    walls = [(ts.Box((0.01, 0.4, 0.12)), ts.pose((x, 0, 0.06))) for x in (-0.2, 0.2)]
    walls += [(ts.Box((0.4, 0.01, 0.12)), ts.pose((0, y, 0.06))) for y in (-0.2, 0.2)]
    world.add_body("bin", walls, position=BIN, static=True)
    world.add_body("pillar", ts.Cylinder(0.05, 0.6), position=(0.55, 0.08, 0.3), static=True)
    world.add_body("shelf", ts.Box((0.2, 0.2, SHELF[2])), position=SHELF * (1, 1, 0.5), static=True)
    part = bushing()
    for k, (x, y) in enumerate([(0.02, 0.01), (-0.08, 0.02), (0.11, -0.06), (0.1, 0.11), (-0.1, -0.11)]):
        world.add_body(f"part{k}", part, mass=0.1, position=BIN + np.array([x, y, 0.04]))
    return world


def scan(sim):
    """What four depth cameras see of the bin and the pillar."""
    aims = np.stack(np.meshgrid(np.linspace(0, 1, 250), np.linspace(-0.8, 0.8, 400), 0.0), axis=-1).reshape(-1, 3)
    clouds = []
    for eye in ((-0.3, -0.9, 1.5), (1.2, -0.9, 1.5), (1.2, 0.6, 1.5), (-0.3, 0.6, 1.5)):
        hits = sim.ray_hits(eye, aims - eye)
        clouds.append(hits.point[(hits.body == "bin") | (hits.body == "pillar")])
    return ts.PointCloud(np.vstack(clouds), radius=0.004)


def main():
    sim = ts.Simulation(cell(), dt=0.002)
    ur = sim["ur"]
    robot, arm = ur.robot, ur.robot.q_index("arm")
    ur.controller(ts.control.GravityCompensation(robot, joints="arm").as_controller())

    def grip(closing):
        ur.control = [*ur.q[arm], closing]
        sim.step(400)

    def follow(path):
        if not path:
            raise SystemExit(path.message)
        motion = retime(robot, path.waypoints, joints="arm", velocity=1.0, acceleration=2.0)
        q, v, _ = motion.sample(np.minimum(np.arange(0, motion.duration + 0.5, sim.dt), motion.duration))
        sim.rollout({"ur.control": np.column_stack([(q + LAG * v)[:, arm], np.full(len(q), ur.control[-1])])})

    def scene():
        """The robot knows where the parts and the shelf are. The rest it knows only from the scan."""
        return sim.checker("ur").removing("bin").removing("pillar").adding("scan", cloud)

    def travel(checker, position, **options):
        goal = ts.pose(position, DOWN)
        follow(find_path(checker, ur.q, goal, frame="g_pinch", joints="arm", margin=0.02, self_margin=0.005, **options))

    def slide(checker, position):
        follow(straight_path(robot, "g_pinch", ur.q, ts.pose(position, DOWN), joints="arm", checker=checker))

    grip(0)
    cloud = scan(sim)
    pick, above = sim["part0"].q[:3] + np.array([0, 0, 0.03]), np.array([0, 0, 0.15])
    travel(scene(), pick + above)
    slide(scene(), pick)
    grip(255)

    loaded = scene().holding("part0", "g_pinch", ur.q)
    place = SHELF + np.array([0, 0, HEIGHT / 2 + 0.002]) + ur.pose("g_pinch")[:3, 3] - sim["part0"].q[:3]
    slide(loaded, pick + above)
    travel(loaded, place + above, constraints=AxisConstraint("g_pinch", tolerance=0.1))
    slide(loaded, place)
    grip(0)
    slide(scene(), place + above)

    miss = np.linalg.norm(sim["part0"].q[:3] - SHELF - (0, 0, HEIGHT / 2))
    print(f"Among {len(cloud.points):,} points, the part is {1000 * miss:.1f} mm from its goal after {sim.time:.1f} s.")
    return miss


if __name__ == "__main__":
    if len(FILES) == 2 and all(Path(file).is_file() for file in FILES):
        main()
    else:
        print(__doc__)
