"""Small files for the viewer's tests."""

from dataclasses import replace

import torsor as ts
from tests.worlds import floor

ODD_NAMES = ("<script>window.hacked=1</script><img src=x onerror='window.hacked=1'>", "hand/finger")

_LINK = """<link name="{name}">
  <inertial><mass value="1"/><inertia ixx="0.001" iyy="0.001" izz="{izz}" ixy="0" ixz="0" iyz="0"/></inertial>
  <visual><origin xyz="0.2 0 0"/><geometry>{shape}</geometry>
    <material name="m{izz}"><color rgba="1 0 0 1"/></material></visual>
  <collision><geometry><sphere radius="0.1"/></geometry></collision>
</link>"""


def odd_robot(folder):
    """Its first link has markup for a name and an impossible inertia, and its second a slash and a missing mesh."""
    first, second = (name.replace("<", "&lt;") for name in ODD_NAMES)
    links = _LINK.format(name=first, izz=0.005, shape='<box size="0.4 0.1 0.1"/>')
    links += _LINK.format(name=second, izz=0.0015, shape='<mesh filename="gone.stl"/>')
    joints = f"""
      <joint name="swing" type="revolute"><parent link="world"/><child link="{first}"/><axis xyz="0 1 0"/>
        <origin xyz="0 0 0.3"/><limit lower="-1.5" upper="1.5" effort="10" velocity="5"/></joint>
      <joint name="{first}" type="continuous"><parent link="{first}"/><child link="{second}"/>
        <origin xyz="0.3 0 0"/></joint>"""
    path = folder / "odd.urdf"
    path.write_text(f'<robot name="odd"><link name="world"/>{links}{joints}</robot>')
    return path


def legged(folder):
    """A blue trunk about the origin, with six links at one place, and a red leg that slides 0.1 m further down."""
    box = '<{0}><origin xyz="0 0 {2}"/><geometry><box size="{1}"/></geometry>{3}</{0}>'.format
    paint = '<material name="{0}"><color rgba="{0} 1"/></material>'.format
    mounts = "".join(
        f'<link name="lug_{k}"/><joint name="m{k}" type="fixed"><parent link="trunk"/><child link="lug_{k}"/></joint>'
        for k in range(6)
    )
    path = folder / "legged.urdf"
    path.write_text(f"""<robot name="legged">
      <link name="trunk">{box("visual", "0.6 0.6 0.04", 0.2, paint("0 0 1"))}</link>{mounts}
      <link name="leg">
        {box("visual", "0.12 0.12 0.1", -0.1, paint("1 0 0"))}{box("collision", "0.08 0.08 0.06", -0.1, "")}
      </link>
      <joint name="knee" type="prismatic"><parent link="trunk"/><child link="leg"/><axis xyz="0 0 -1"/>
        <limit lower="0" upper="0.1" effort="1" velocity="1"/></joint></robot>""")
    return path


def sled():
    """A floating yellow plate, with a tendon from its nose over a mast to its tail."""
    builder = ts.RobotBuilder("sled").link("plate", shapes=ts.Box((0.4, 0.3, 0.04)), mass=2, inertia=(0.02, 0.03, 0.04))
    for name, place in (("nose", (0.2, 0, 0.03)), ("mast", (0, 0, 0.25)), ("tail", (-0.2, 0, 0.03))):
        builder.frame(name, "plate", pose=ts.pose(place))
    model = builder.joint("free", "floating", "world", "plate").tendon("stay", ["nose", "mast", "tail"]).build().model
    links = [replace(k, visuals=tuple(replace(g, color=(1, 1, 0, 1)) for g in k.collisions)) for k in model.links]
    return ts.Robot(replace(model, links=tuple(links)))


def sled_world():
    """The sled slides along x at 2 m/s, with a camera on it."""
    world = floor(friction=0.0)
    world.add_robot("sled", sled(), q=[0, 0, 0.02, 1, 0, 0, 0], v=[0, 0, 0, 2, 0, 0], friction=0.0)
    world.add_camera("eye", "sled::nose", pose=ts.pose((0, 0, 0.1)))
    return world
