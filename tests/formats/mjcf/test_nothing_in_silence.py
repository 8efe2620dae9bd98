"""What reading and saving could lose of a file is kept, or else reported."""

import mujoco
import numpy as np
import pytest

import torsor as ts
from tests.mujoco_files import BALL, SOLID, codes, compiled, mjcf, written


@pytest.mark.parametrize(
    "equality",
    [
        'weld solref=".03 1"',
        'weld solref=".05 .6" solimp=".8 .99 .001" torquescale=".3"',
        'weld solref="-900 -70"',
        'connect anchor="0 0 .1" solref=".001 1" solimp=".9999 .9999 .001"',
    ],
)
def test_a_saved_file_keeps_its_mocap_bodies_and_their_give(tmp_path, equality):
    world = (
        f'<body name="m" mocap="true" pos="1 2 3"><body name="tip"/></body><body name="b"><freejoint/>{SOLID}</body>'
    )
    path = written(tmp_path, mjcf(world, f'<equality><{equality} body1="tip" body2="b"/></equality>'))
    robot, saved = ts.load(path), tmp_path / "saved.xml"
    assert not codes(robot.save(saved))
    assert compiled(saved).body("m").mocapid == 0
    assert ts.World.load(saved).names == ts.World.load(path).names
    (before,), (after,) = robot.model.all_loops, ts.load(saved).model.all_loops
    rows = slice(0 if before.type == "weld" else 3, 6)
    assert np.allclose(after.stiffness[rows], before.stiffness[rows])
    assert np.allclose(after.damping[rows], before.damping[rows])
    if equality == 'weld solref=".03 1"':
        assert np.allclose(compiled(saved).eq_solref, compiled(path).eq_solref)
        assert np.allclose(compiled(saved).eq_solimp, compiled(path).eq_solimp)
    assert "mocap" in str(robot.save(tmp_path / "saved.urdf"))


@pytest.mark.parametrize("kind", ["", 'mocap="true"'])
def test_actuators_on_what_cannot_move_keep_their_places(tmp_path, kind):
    world = f'<site name="s"/><body name="cup" pos="1 0 0" {kind}>{BALL}</body>'
    world += f'<body name="a"><joint name="j"/>{BALL}</body>'
    actuators = """<actuator><adhesion name="cup" body="cup" ctrlrange="0 2"/><motor name="one" joint="j"/>
        <motor name="site" site="s"/><motor name="two" joint="j" gear="10"/></actuator>"""
    path = written(tmp_path, mjcf(world, actuators, '<keyframe><key name="k" ctrl="1 2 3 4"/></keyframe>'))
    sim = ts.Simulation(ts.World.load(path))
    assert sorted(codes(sim.report)) == ["ignored"]
    assert sim.names == ("cup", "a")
    sim["a"].control = [1, 2, 3, 4]
    sim.step()
    assert np.allclose(sim["a"].applied_torque, 42)


def test_a_delay_between_steps_is_rounded_up(tmp_path):
    path = written(
        tmp_path,
        mjcf(
            f'<body name="a"><joint name="j"/>{BALL}</body>',
            '<option timestep=".005"/><actuator><motor joint="j" delay=".011" nsample="6"/></actuator>',
            '<sensor><jointvel name="v" joint="j" delay=".001" nsample="6"/></sensor>',
        ),
    )
    model, sim = compiled(path), ts.Simulation(ts.World.load(path))
    data = mujoco.MjData(model)
    for k in range(1, 9):
        data.ctrl = sim["a"].control = k
        mujoco.mj_step(model, data)
        sim.step()
        assert np.allclose(sim["a"].applied_torque, data.actuator_force)
    mujoco.mj_forward(model, data)
    assert np.allclose(sim.read("v"), data.sensordata)


@pytest.mark.parametrize(
    ("joint", "section", "is_reported"),
    [
        ("", '<actuator><motor joint="j" delay=".005" nsample="5" interp="cubic"/></actuator>', True),
        ("", '<actuator><motor joint="j" delay=".006" nsample="5" interp="linear"/></actuator>', False),
        ("", '<actuator><motor joint="j" delay=".02" nsample="3"/></actuator>', True),
        ("", '<sensor><jointpos joint="j" interval=".02 -.004" nsample="2"/></sensor>', True),
        ("", '<sensor><jointpos joint="j" interval=".005" nsample="2"/></sensor>', True),
        ("", '<sensor><jointpos joint="j" interval=".02" delay=".01" nsample="4" interp="linear"/></sensor>', True),
        ("", '<sensor><jointpos joint="j" interval=".02" delay=".01" nsample="4"/></sensor>', False),
        ('actuatorgravcomp="true" actuatorfrcrange="-3 3"', "", True),
        ('actuatorgravcomp="true"', '<sensor><jointactuatorfrc joint="j"/></sensor>', True),
        ('actuatorgravcomp="true"', "", False),
    ],
)
def test_what_would_move_or_read_otherwise_is_reported(tmp_path, joint, section, is_reported):
    world = f'<body><joint name="j" {joint}/>{BALL}<body gravcomp=".5">{SOLID}</body></body>'
    assert codes(ts.load(written(tmp_path, mjcf(world, section))).report) == ["unsupported"] * is_reported


def test_a_contact_sensor_on_a_subtree_is_saved_whatever_carries_its_links(tmp_path):
    inner = f'<body pos="0 .4 0"><joint name="k" type="ball" pos=".1 0 0"/>{BALL}</body>'
    world = f'<body name="a"><joint/>{BALL}{inner}</body><body name="b" pos="2 0 0"><freejoint/>{BALL}</body>'
    sensors = '<sensor><ballquat joint="k"/><contact name="c" body1="b" subtree2="a"/></sensor>'
    ts.load(written(tmp_path, mjcf(world, sensors))).save(tmp_path / "saved.xml")
    saved = compiled(tmp_path / "saved.xml")
    assert (saved.sensor("c").reftype, saved.sensor("c").refid) == (mujoco.mjtObj.mjOBJ_XBODY, saved.body("a").id)


PLATE = '<geom type="box" size="1 1 0.1"/>'
CEILINGS = {
    "world": PLATE,
    "plate": f'<body name="plate">{PLATE}</body>',
    "mocap": f'<body name="mocap" mocap="true">{PLATE}</body>',
    "pad": f'<body name="cup" mocap="true"><geom pos="3 0 0" size="0.1"/><body name="pad">{PLATE}</body></body>',
}


@pytest.mark.parametrize("body", CEILINGS)
@pytest.mark.parametrize("arm", ["", f'<body name="arm" pos="0 5 0"><joint/>{BALL}</body>'])
def test_adhesion_on_what_no_joint_moves_holds_what_mujoco_holds(tmp_path, body, arm):
    """Two balls hang from the plate, and share its force. One at the other shape of a mocap body gets none."""
    balls = "".join(
        f'<body name="ball{k}" pos="{x} 0 -0.1999999"><freejoint/><geom size="0.1" mass="{mass}"/></body>'
        for k, (x, mass) in enumerate([(-0.5, 1), (0.5, 3), (3, 0.1)])
    )
    actuator = f'<actuator><adhesion name="grip" body="{body}" gain="10" ctrlrange="0 5"/></actuator>'
    path = written(tmp_path, mjcf(CEILINGS[body] + balls + arm, actuator))
    sim = ts.Simulation(ts.World.load(path))
    host = "arm" if arm else "ball0"
    assert f'those of "{host}"' in str(sim.report)
    sim[host].control = 4.0
    sim.step()
    theirs = mujoco.MjData(compiled(path))
    theirs.ctrl = 4.0
    mujoco.mj_forward(theirs.model, theirs)
    assert np.allclose(theirs.qfrc_actuator[2:18:6], [20, 20, 0])
    falls = np.array([sim[f"ball{k}"].v[5] for k in range(3)]) / sim.dt
    assert np.allclose(falls, [0, 20 / 3 - 9.81, -9.81], atol=1e-4)
    sim.step(200)
    assert np.allclose(sim["ball0"].contact_wrench()[5], 9.81 - 40, atol=1e-4)


@pytest.mark.parametrize(("limited", "flag"), [("true", "disable"), ("false", "enable"), ("auto", "enable")])
def test_an_inherited_range_is_mujocos_whether_or_not_the_limits_are_on(tmp_path, limited, flag):
    body = f'<body><joint name="j" range="-10 30" limited="{limited}"/>{BALL}</body>'
    servo = '<actuator><position joint="j" inheritrange="0.5"/></actuator>'
    path = written(tmp_path, mjcf(body, f'<option><flag limit="{flag}"/></option>', servo))
    assert np.allclose(ts.load(path).model.actuators[0].control_range, compiled(path).actuator_ctrlrange[0])
