"""Actuators, tendons, fluids, loops and sensors move and read as they do in MuJoCo, and still do once saved."""

import numpy as np
import pytest

import torsor as ts
from benchmarks.mjcf_models import compiled, controls_for, in_mujoco, misses
from tests.mujoco_files import codes, mjcf, written

OPTION = '<option timestep="0.00005" {}><flag contact="disable"/></option>'
ROD = '<geom type="capsule" size=".04" fromto="0 0 0 .3 .1 0"/>'
ARM = f"""<site name="hook" pos=".2 .3 .6"/>
<body name="arm"><joint name="j" axis="0 1 0" range="-170 170" damping=".1"/>{ROD}<site name="a" pos=".2 0 .1"/>
  <body name="fore" pos=".3 .1 0"><joint name="k" axis="1 0 1" damping=".1"/>{ROD}
    <site name="b" pos=".2 .1 .1" euler="10 20 30"/>
    <body name="hand" pos=".3 .1 0" euler="0 30 40"><joint name="ball" type="ball" damping=".02" RANGE/>
      <geom name="palm" type="box" size=".1 .05 .03" pos=".1 0 0" euler="20 0 10"/><geom size=".04" pos="0 .1 .05"/>
      <site name="c" pos=".1 .1 0" euler="0 50 10"/></body></body></body>
<body name="drone" pos="1 0 1" euler="20 30 40"><freejoint name="free"/>
  <geom type="capsule" size=".05" fromto="0 0 0 .2 .1 .3"/><site name="rotor" pos=".1 .1 0" euler="10 0 30"/></body>"""
STRING = '<site site="hook"/><site site="a"/><pulley divisor="2"/><site site="a"/><site site="b"/><site site="c"/>'
FRAME_KINDS = ("pos", "quat", "xaxis", "yaxis", "zaxis", "linvel", "angvel")


def section(tag, *children):
    return f"<{tag}>{''.join(children)}</{tag}>"


def readings_of(kind, names, tags):
    return section("sensor", *(f'<{kind}{tag} {kind}="{name}" name="{name} {tag}"/>' for name in names for tag in tags))


CASES = {
    "laws": section(
        "actuator",
        '<position name="lag" joint="j" kp="30" kv="1" timeconst=".05"/>',
        '<intvelocity name="sum" joint="k" kp="10" dampratio=".7" actrange="-.01 .02"/>',
        '<damper name="brake" joint="j" kv="2" ctrlrange="0 1"/>',
        '<cylinder name="air" joint="k" area="2" timeconst=".1" bias=".1 -1 -.2"/>',
        '<motor name="late" joint="j" gear="3" delay=".0125" nsample="300" forcerange="-.5 .2"/>',
        '<general name="mixed" joint="k" gaintype="affine" gainprm="1 2 .1"/>',
    )
    + readings_of("actuator", ("lag", "sum", "brake", "air", "late", "mixed"), ("frc", "pos", "vel")),
    "transmissions": section(
        "actuator",
        '<motor name="thrust" site="rotor" gear="0 0 30 0 0 .2"/><motor joint="free" gear="0 0 0 .1 .2 0"/>',
        '<motor joint="free" gear="5 0 9"/><motor jointinparent="free" gear="0 4 0 .1 0 .1"/>',
        '<position name="wrist" joint="ball" gear="1 2 0" kp="1"/><motor jointinparent="ball" gear=".2 0 .3"/>',
        '<position name="reach" site="c" refsite="a" gear="1 0 .5 0 0 0" kp="20" kv="2"/>',
    )
    + readings_of("actuator", ("thrust", "wrist", "reach"), ("frc", "pos", "vel")),
    "strings": section(
        "tendon",
        f'<spatial name="s" stiffness="80" damping="2">{STRING}</spatial>',
        '<spatial name="slack" stiffness="200" springlength=".2 .95"><site site="c"/><site site="hook"/></spatial>',
        '<fixed name="f" stiffness="3"><joint joint="j" coef="1"/><joint joint="k" coef="-2"/></fixed>',
    )
    + '<actuator><position tendon="s" gear="2" kp="5" dampratio=".5"/>'
    + '<motor tendon="s" gear="3"/><motor tendon="f" gear=".5"/></actuator>'
    + readings_of("tendon", ("s", "slack", "f"), ("pos", "vel"))
    + readings_of("tendon", ("s", "f"), ("actuatorfrc",)),
    "stops": '<tendon><spatial range="0 1.1"><site site="hook"/><site site="rotor"/></spatial></tendon>',
    "an equality of strings": section(
        "tendon",
        f'<spatial name="s">{STRING}</spatial><fixed name="f"><joint joint="j" coef="3"/></fixed>',
    )
    + '<equality><tendon tendon1="s" tendon2="f" polycoef="0 -.5"/></equality>',
    "fluid": '<actuator><motor site="rotor" gear="0 0 30 0 0 1"/></actuator>',
    "sensors": '<actuator><motor joint="j" gear="3"/><motor site="rotor" gear="0 0 30 0 0 .2"/></actuator>'
    + section(
        "sensor",
        *(f'<{tag} site="b"/>' for tag in ("gyro", "accelerometer", "velocimeter", "force", "torque")),
        *(f'<joint{tag} joint="j"/>' for tag in ("pos", "vel", "actuatorfrc")),
        '<jointvel name="clipped" joint="j" cutoff=".7"/><ballquat joint="ball"/><ballangvel joint="ball"/>',
        *(f'<subtree{tag} body="fore"/>' for tag in ("com", "linvel", "angmom")),
        *(f'<frame{tag} objtype="site" objname="c"/>' for tag in (*FRAME_KINDS, "linacc", "angacc")),
        *(f'<frame{tag} objtype="body" objname="hand" reftype="xbody" refname="arm"/>' for tag in FRAME_KINDS),
        *(f'<frame{tag} objtype="geom" objname="palm" reftype="body" refname="drone"/>' for tag in FRAME_KINDS),
        '<framepos objtype="site" objname="hook" reftype="site" refname="b"/>',
        '<framepos objtype="site" objname="rotor" reftype="site" refname="hook"/>',
    ),
}


def file_for(folder, case):
    option = OPTION.format('density="800" viscosity="2" wind="1 -2 .5"' * (case == "fluid"))
    return written(folder, mjcf(ARM.replace("RANGE", 'range="0 10"' * (case == "stops")), option, CASES[case]))


@pytest.mark.parametrize("case", CASES)
def test_a_file_moves_and_reads_as_in_mujoco(tmp_path, case):
    path = file_for(tmp_path, case)
    assert not codes(ts.World.load(path).report)
    assert [miss for miss in misses(path, seconds=0.4, effort=1.0) if miss.error > 0.01] == []


@pytest.mark.parametrize("case", CASES)
def test_a_saved_file_moves_and_reads_in_mujoco_as_the_first_did(tmp_path, case):
    path = file_for(tmp_path, case)
    ts.load(path).save(tmp_path / "saved.xml", strict=True)
    first, saved = compiled(path), compiled(tmp_path / "saved.xml")
    controls = controls_for(first, 1.0)
    for before, after in zip(*(in_mujoco(model, controls, 300) for model in (first, saved)), strict=True):
        assert np.allclose(before, after, atol=1e-4, rtol=1e-4)
    names = [first.sensor(k).name for k in range(first.nsensor)]
    assert all(saved.sensor(k).name == name for k, name in enumerate(names) if name)
