<?xml version="1.0"?>
<!-- A parallel gripper that points along x. It is 0.1 m open at zero. Each link is one uniform solid. -->
<robot name="gripper">
  <material name="metal"><color rgba="0.62 0.65 0.69 1"/></material>
  <material name="motor"><color rgba="0.22 0.24 0.28 1"/></material>
  <link name="palm">
    <inertial>
      <origin xyz="0.015 0 0"/>
      <mass value="0.4"/>
      <inertia ixx="0.000646667" ixy="0" ixz="0" iyy="0.000113333" iyz="0" izz="0.000593333"/>
    </inertial>
    <visual>
      <origin xyz="0.015 0 0"/><geometry><box size="0.03 0.13 0.05"/></geometry>
      <material name="motor"/>
    </visual>
    <collision><origin xyz="0.015 0 0"/><geometry><box size="0.03 0.13 0.05"/></geometry></collision>
  </link>
  <joint name="left_finger" type="prismatic">
    <parent link="palm"/>
    <child link="left_finger"/>
    <origin xyz="0.03 0.05 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="0" upper="0.05" effort="40" velocity="0.2"/>
  </joint>
  <link name="left_finger">
    <inertial>
      <origin xyz="0.04 0.006 0"/>
      <mass value="0.08"/>
      <inertia ixx="1.16267e-05" ixy="0" ixz="0" iyy="5.33333e-05" iyz="0" izz="4.36267e-05"/>
    </inertial>
    <visual>
      <origin xyz="0.04 0.006 0"/><geometry><box size="0.08 0.012 0.04"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0.04 0.006 0"/><geometry><box size="0.08 0.012 0.04"/></geometry></collision>
  </link>
  <joint name="right_finger" type="prismatic">
    <parent link="palm"/>
    <child link="right_finger"/>
    <origin xyz="0.03 -0.05 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="0" upper="0.05" effort="40" velocity="0.2"/>
  </joint>
  <link name="right_finger">
    <inertial>
      <origin xyz="0.04 -0.006 0"/>
      <mass value="0.08"/>
      <inertia ixx="1.16267e-05" ixy="0" ixz="0" iyy="5.33333e-05" iyz="0" izz="4.36267e-05"/>
    </inertial>
    <visual>
      <origin xyz="0.04 -0.006 0"/><geometry><box size="0.08 0.012 0.04"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0.04 -0.006 0"/><geometry><box size="0.08 0.012 0.04"/></geometry></collision>
  </link>
  <joint name="grasp_mount" type="fixed">
    <parent link="palm"/>
    <child link="grasp"/>
    <origin xyz="0.08 0 0"/>
  </joint>
  <link name="grasp"/>
</robot>
