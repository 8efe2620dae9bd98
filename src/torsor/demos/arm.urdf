<?xml version="1.0"?>
<!-- A six-joint arm with a reach of 0.9 m. Each link is one uniform solid. -->
<robot name="arm">
  <material name="shell"><color rgba="0.93 0.55 0.13 1"/></material>
  <material name="metal"><color rgba="0.62 0.65 0.69 1"/></material>
  <material name="motor"><color rgba="0.22 0.24 0.28 1"/></material>
  <link name="base">
    <inertial>
      <origin xyz="0 0 0.05"/>
      <mass value="4.0"/>
      <inertia ixx="0.0114333" ixy="0" ixz="0" iyy="0.0114333" iyz="0" izz="0.0162"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.05"/><geometry><cylinder radius="0.09" length="0.1"/></geometry>
      <material name="motor"/>
    </visual>
    <collision><origin xyz="0 0 0.05"/><geometry><cylinder radius="0.09" length="0.1"/></geometry></collision>
  </link>
  <joint name="pan" type="revolute">
    <parent link="base"/>
    <child link="turret"/>
    <origin xyz="0 0 0.1"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.1" upper="3.1" effort="150" velocity="3.0"/>
  </joint>
  <link name="turret">
    <inertial>
      <origin xyz="0 0 0.07"/>
      <mass value="3.0"/>
      <inertia ixx="0.008575" ixy="0" ixz="0" iyy="0.008575" iyz="0" izz="0.00735"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.07"/><geometry><cylinder radius="0.07" length="0.14"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 0.07"/><geometry><cylinder radius="0.07" length="0.14"/></geometry></collision>
  </link>
  <joint name="shoulder" type="revolute">
    <parent link="turret"/>
    <child link="upper_arm"/>
    <origin xyz="0 0.11 0.1"/>
    <axis xyz="0 1 0"/>
    <limit lower="-3.1" upper="3.1" effort="150" velocity="3.0"/>
  </joint>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0.2 0 0"/>
      <mass value="3.5"/>
      <inertia ixx="0.00373333" ixy="0" ixz="0" iyy="0.0485333" iyz="0" izz="0.0485333"/>
    </inertial>
    <visual>
      <origin xyz="0.2 0 0"/><geometry><box size="0.4 0.08 0.08"/></geometry>
      <material name="shell"/>
    </visual>
    <collision><origin xyz="0.2 0 0"/><geometry><box size="0.4 0.08 0.08"/></geometry></collision>
  </link>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/>
    <child link="forearm"/>
    <origin xyz="0.4 -0.08 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="2.6" effort="80" velocity="3.5"/>
  </joint>
  <link name="forearm">
    <inertial>
      <origin xyz="0.15 0 0"/>
      <mass value="2.0"/>
      <inertia ixx="0.0012" ixy="0" ixz="0" iyy="0.0156" iyz="0" izz="0.0156"/>
    </inertial>
    <visual>
      <origin xyz="0.15 0 0"/><geometry><box size="0.3 0.06 0.06"/></geometry>
      <material name="shell"/>
    </visual>
    <collision><origin xyz="0.15 0 0"/><geometry><box size="0.3 0.06 0.06"/></geometry></collision>
  </link>
  <joint name="wrist_roll" type="revolute">
    <parent link="forearm"/>
    <child link="wrist"/>
    <origin xyz="0.3 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-3.1" upper="3.1" effort="20" velocity="6"/>
  </joint>
  <link name="wrist">
    <inertial>
      <origin xyz="0.05 0 0"/>
      <mass value="0.8"/>
      <inertia ixx="0.00048" ixy="0" ixz="0" iyy="0.000906667" iyz="0" izz="0.000906667"/>
    </inertial>
    <visual>
      <origin xyz="0.05 0 0"/><geometry><box size="0.1 0.06 0.06"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0.05 0 0"/><geometry><box size="0.1 0.06 0.06"/></geometry></collision>
  </link>
  <joint name="wrist_pitch" type="revolute">
    <parent link="wrist"/>
    <child link="hand"/>
    <origin xyz="0.11 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.0" upper="2.0" effort="20" velocity="6"/>
  </joint>
  <link name="hand">
    <inertial>
      <origin xyz="0.03 0 0"/>
      <mass value="0.5"/>
      <inertia ixx="0.00032" ixy="0" ixz="0" iyy="0.00032" iyz="0" izz="0.00032"/>
    </inertial>
    <visual>
      <origin xyz="0.03 0 0"/><geometry><sphere radius="0.04"/></geometry>
      <material name="motor"/>
    </visual>
    <collision><origin xyz="0.03 0 0"/><geometry><sphere radius="0.04"/></geometry></collision>
  </link>
  <joint name="tool_roll" type="continuous">
    <parent link="hand"/>
    <child link="flange"/>
    <origin xyz="0.07 0 0"/>
    <axis xyz="1 0 0"/>
    <limit effort="10" velocity="8"/>
  </joint>
  <link name="flange">
    <inertial>
      <origin xyz="0.01 0.01 0"/>
      <mass value="0.3"/>
      <inertia ixx="0.00034" ixy="0" ixz="0" iyy="0.0001" iyz="0" izz="0.00026"/>
    </inertial>
    <visual>
      <origin xyz="0.01 0.01 0"/><geometry><box size="0.02 0.1 0.06"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0.01 0.01 0"/><geometry><box size="0.02 0.1 0.06"/></geometry></collision>
  </link>
  <joint name="tool_mount" type="fixed">
    <parent link="flange"/>
    <child link="tool"/>
    <origin xyz="0.02 0 0"/>
  </joint>
  <link name="tool"/>
</robot>
