"""Small files for the viewer's tests."""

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
