"""Robots for the tests: random trees, small ones with closed forms, and URDF text."""

import functools

import numpy as np

import torsor as ts
from torsor.spatial import rotation

TYPES = ("revolute", "continuous", "prismatic", "screw", "universal", "planar", "ball", "floating", "fixed")
ONE_AXIS = TYPES[:4]


def random_pose(rng):
    return ts.pose(rng.uniform(-0.4, 0.4, 3), rng.normal(size=4))


def random_body(rng):
    R = rotation.exp(rng.normal(size=3))
    mass = rng.uniform(0.5, 2)
    return ts.MassProperties(mass, rng.uniform(-0.2, 0.2, 3), covariance=R @ np.diag(rng.uniform(0.002, 0.02, 3)) @ R.T)


@functools.cache
def random_tree(seed, *, mimic=False, floating=False, passive=False):
    """A tree with every type of joint once, and with `mimic` two followers. Link k is called "link k"."""
    rng = np.random.default_rng(seed)
    builder = ts.RobotBuilder().link("link 0", mass_properties=random_body(rng))
    types = [*rng.permutation(TYPES).tolist(), *(["revolute", "prismatic"] if mimic else [])]
    leaders = []
    for k, kind in enumerate(types, start=1):
        options = {"axis": rng.normal(size=3) if k % 2 else np.eye(3)[k % 3] * (-1) ** (k // 2)}
        options |= {"second_axis": rng.normal(size=3), "armature": rng.uniform(0, 0.1) * (k % 3 == 0)}
        options |= {"pitch": 0.05} if kind == "screw" else {}
        if passive:
            options |= {"stiffness": 3.0 * (kind != "floating"), "spring_reference": 0.2}
        if k > len(TYPES):
            options |= {"mimic": leaders[-1], "multiplier": rng.uniform(-2, 2), "offset": 0.3}
        leaders += [f"joint {k}"] * (kind in ONE_AXIS)
        builder.link(f"link {k}", mass_properties=random_body(rng))
        parent = f"link {rng.integers(max(k - 3, 0) if k <= len(TYPES) else 0, k)}"
        builder.joint(f"joint {k}", kind, parent, f"link {k}", pose=random_pose(rng), **options)
    robot = builder.frame("tip", f"link {len(types)}", pose=random_pose(rng)).build(floating=floating)
    return robot.place(None if floating else random_pose(rng), gravity=rng.normal(size=3) * 5)


def random_state(robot, seed=0, size=None):
    """q, v, and a third array for accelerations or torques."""
    rng = np.random.default_rng(seed)
    q = robot.random_configuration(rng, size=size)
    return q, *rng.normal(size=(2, *q.shape[:-1], robot.nv))


def rate(function, robot, q, v, h=1e-3):
    """The derivative of function(q) along v, to fourth order."""
    a, b, c, d = (function(robot.integrate(q, k * h * v)) for k in (-2, -1, 1, 2))
    return (a - 8 * b + 8 * c - d) / (12 * h)


def pendulum(mass=2.0, length=0.9, **joint):
    """A point mass that hangs down at q = 0, and swings about y."""
    builder = ts.RobotBuilder("pendulum").link("bob", mass=mass, center_of_mass=(0, 0, -length))
    builder.joint("hinge", "revolute", "world", "bob", axis=(0, 1, 0), **joint)
    return builder.frame("tip", "bob", pose=ts.pose((0, 0, -length))).build()


def chain(links, **joint):
    builder = ts.RobotBuilder("chain").link("0")
    for k in range(1, links + 1):
        builder.link(str(k), mass=1.0, center_of_mass=(0.05, 0, 0), inertia=(0.002, 0.003, 0.004))
        options = joint if k == links else {}
        builder.joint(
            f"j{k}", "revolute", str(k - 1), str(k), pose=ts.pose((0.1, 0, 0)), axis=np.eye(3)[k % 3], **options
        )
    return builder.build()


def link(name, mass=1.0, moments=(0.02, 0.03, 0.04), origin='xyz="0.1 0 0"', inside=""):
    xx, yy, zz = moments
    inertia = f'<inertia ixx="{xx}" ixy="0" ixz="0" iyy="{yy}" iyz="0" izz="{zz}"/>'
    return f'<link name="{name}"><inertial><origin {origin}/><mass value="{mass}"/>{inertia}</inertial>{inside}</link>'


LIMIT = '<limit lower="-2" upper="2" effort="10" velocity="3"/>'


def joint(name, parent, child, kind="revolute", axis="0 1 0", limit=LIMIT, inside=""):
    axis = "" if axis is None else f'<axis xyz="{axis}"/>'
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="{name}" type="{kind}">{ends}<origin xyz="0.2 0 0.1"/>{axis}{limit}{inside}</joint>'


def urdf(*parts):
    """Part k is on line k + 3."""
    return "\n".join(['<?xml version="1.0"?>', '<robot name="test">', *parts, "</robot>", ""])


def load_text(folder, text, name="robot.urdf", **options):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return ts.load(path, **options)


def findings(robot, code):
    return [finding for finding in robot.report if finding.code == code]
