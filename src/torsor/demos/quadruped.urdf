<?xml version="1.0"?>
<!-- A quadruped of 12 kg, facing along x, with three joints a leg. Each link is one uniform solid. -->
<robot name="quadruped">
  <material name="shell"><color rgba="0.93 0.55 0.13 1"/></material>
  <material name="metal"><color rgba="0.62 0.65 0.69 1"/></material>
  <material name="motor"><color rgba="0.22 0.24 0.28 1"/></material>
  <material name="rubber"><color rgba="0.08 0.08 0.09 1"/></material>
  <link name="base">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="5.8"/>
      <inertia ixx="0.0241667" ixy="0" ixz="0" iyy="0.0483333" iyz="0" izz="0.0628333"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/><geometry><box size="0.3 0.2 0.1"/></geometry>
      <material name="shell"/>
    </visual>
    <collision><origin xyz="0 0 0"/><geometry><box size="0.3 0.2 0.1"/></geometry></collision>
  </link>
  <joint name="FL_hip_roll" type="revolute">
    <parent link="base"/>
    <child link="FL_hip"/>
    <origin xyz="0.19 0.06 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.8" upper="0.8" effort="25" velocity="25"/>
  </joint>
  <link name="FL_hip">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.5"/>
      <inertia ixx="0.00032" ixy="0" ixz="0" iyy="0.00032" iyz="0" izz="0.00032"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/><geometry><sphere radius="0.04"/></geometry>
      <material name="motor"/>
    </visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.04"/></geometry></collision>
  </link>
  <joint name="FL_hip_pitch" type="revolute">
    <parent link="FL_hip"/>
    <child link="FL_thigh"/>
    <origin xyz="0 0.06 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.5" upper="2.8" effort="25" velocity="25"/>
  </joint>
  <link name="FL_thigh">
    <inertial>
      <origin xyz="0 0 -0.1"/>
      <mass value="0.8"/>
      <inertia ixx="0.00272667" ixy="0" ixz="0" iyy="0.00277333" iyz="0" izz="0.000166667"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.1"/><geometry><box size="0.04 0.03 0.2"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><box size="0.04 0.03 0.2"/></geometry></collision>
  </link>
  <joint name="FL_knee" type="revolute">
    <parent link="FL_thigh"/>
    <child link="FL_shin"/>
    <origin xyz="0 0 -0.2"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="0" effort="35" velocity="20"/>
  </joint>
  <link name="FL_shin">
    <inertial>
      <origin xyz="0 0 -0.09"/>
      <mass value="0.2"/>
      <inertia ixx="0.000546667" ixy="0" ixz="0" iyy="0.000546667" iyz="0" izz="1.33333e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.09"/><geometry><box size="0.02 0.02 0.18"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 -0.09"/><geometry><box size="0.02 0.02 0.18"/></geometry></collision>
  </link>
  <joint name="FL_ankle" type="fixed">
    <parent link="FL_shin"/>
    <child link="FL_foot"/>
    <origin xyz="0 0 -0.2"/>
  </joint>
  <link name="FL_foot">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.05"/>
      <inertia ixx="1.25e-05" ixy="0" ixz="0" iyy="1.25e-05" iyz="0" izz="1.25e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/><geometry><sphere radius="0.025"/></geometry>
      <material name="rubber"/>
    </visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.025"/></geometry></collision>
  </link>
  <joint name="FR_hip_roll" type="revolute">
    <parent link="base"/>
    <child link="FR_hip"/>
    <origin xyz="0.19 -0.06 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.8" upper="0.8" effort="25" velocity="25"/>
  </joint>
  <link name="FR_hip">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.5"/>
      <inertia ixx="0.00032" ixy="0" ixz="0" iyy="0.00032" iyz="0" izz="0.00032"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/><geometry><sphere radius="0.04"/></geometry>
      <material name="motor"/>
    </visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.04"/></geometry></collision>
  </link>
  <joint name="FR_hip_pitch" type="revolute">
    <parent link="FR_hip"/>
    <child link="FR_thigh"/>
    <origin xyz="0 -0.06 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.5" upper="2.8" effort="25" velocity="25"/>
  </joint>
  <link name="FR_thigh">
    <inertial>
      <origin xyz="0 0 -0.1"/>
      <mass value="0.8"/>
      <inertia ixx="0.00272667" ixy="0" ixz="0" iyy="0.00277333" iyz="0" izz="0.000166667"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.1"/><geometry><box size="0.04 0.03 0.2"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><box size="0.04 0.03 0.2"/></geometry></collision>
  </link>
  <joint name="FR_knee" type="revolute">
    <parent link="FR_thigh"/>
    <child link="FR_shin"/>
    <origin xyz="0 0 -0.2"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="0" effort="35" velocity="20"/>
  </joint>
  <link name="FR_shin">
    <inertial>
      <origin xyz="0 0 -0.09"/>
      <mass value="0.2"/>
      <inertia ixx="0.000546667" ixy="0" ixz="0" iyy="0.000546667" iyz="0" izz="1.33333e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.09"/><geometry><box size="0.02 0.02 0.18"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 -0.09"/><geometry><box size="0.02 0.02 0.18"/></geometry></collision>
  </link>
  <joint name="FR_ankle" type="fixed">
    <parent link="FR_shin"/>
    <child link="FR_foot"/>
    <origin xyz="0 0 -0.2"/>
  </joint>
  <link name="FR_foot">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.05"/>
      <inertia ixx="1.25e-05" ixy="0" ixz="0" iyy="1.25e-05" iyz="0" izz="1.25e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/><geometry><sphere radius="0.025"/></geometry>
      <material name="rubber"/>
    </visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.025"/></geometry></collision>
  </link>
  <joint name="RL_hip_roll" type="revolute">
    <parent link="base"/>
    <child link="RL_hip"/>
    <origin xyz="-0.19 0.06 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.8" upper="0.8" effort="25" velocity="25"/>
  </joint>
  <link name="RL_hip">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.5"/>
      <inertia ixx="0.00032" ixy="0" ixz="0" iyy="0.00032" iyz="0" izz="0.00032"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/><geometry><sphere radius="0.04"/></geometry>
      <material name="motor"/>
    </visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.04"/></geometry></collision>
  </link>
  <joint name="RL_hip_pitch" type="revolute">
    <parent link="RL_hip"/>
    <child link="RL_thigh"/>
    <origin xyz="0 0.06 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.5" upper="2.8" effort="25" velocity="25"/>
  </joint>
  <link name="RL_thigh">
    <inertial>
      <origin xyz="0 0 -0.1"/>
      <mass value="0.8"/>
      <inertia ixx="0.00272667" ixy="0" ixz="0" iyy="0.00277333" iyz="0" izz="0.000166667"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.1"/><geometry><box size="0.04 0.03 0.2"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><box size="0.04 0.03 0.2"/></geometry></collision>
  </link>
  <joint name="RL_knee" type="revolute">
    <parent link="RL_thigh"/>
    <child link="RL_shin"/>
    <origin xyz="0 0 -0.2"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="0" effort="35" velocity="20"/>
  </joint>
  <link name="RL_shin">
    <inertial>
      <origin xyz="0 0 -0.09"/>
      <mass value="0.2"/>
      <inertia ixx="0.000546667" ixy="0" ixz="0" iyy="0.000546667" iyz="0" izz="1.33333e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.09"/><geometry><box size="0.02 0.02 0.18"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 -0.09"/><geometry><box size="0.02 0.02 0.18"/></geometry></collision>
  </link>
  <joint name="RL_ankle" type="fixed">
    <parent link="RL_shin"/>
    <child link="RL_foot"/>
    <origin xyz="0 0 -0.2"/>
  </joint>
  <link name="RL_foot">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.05"/>
      <inertia ixx="1.25e-05" ixy="0" ixz="0" iyy="1.25e-05" iyz="0" izz="1.25e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/><geometry><sphere radius="0.025"/></geometry>
      <material name="rubber"/>
    </visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.025"/></geometry></collision>
  </link>
  <joint name="RR_hip_roll" type="revolute">
    <parent link="base"/>
    <child link="RR_hip"/>
    <origin xyz="-0.19 -0.06 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.8" upper="0.8" effort="25" velocity="25"/>
  </joint>
  <link name="RR_hip">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.5"/>
      <inertia ixx="0.00032" ixy="0" ixz="0" iyy="0.00032" iyz="0" izz="0.00032"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/><geometry><sphere radius="0.04"/></geometry>
      <material name="motor"/>
    </visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.04"/></geometry></collision>
  </link>
  <joint name="RR_hip_pitch" type="revolute">
    <parent link="RR_hip"/>
    <child link="RR_thigh"/>
    <origin xyz="0 -0.06 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.5" upper="2.8" effort="25" velocity="25"/>
  </joint>
  <link name="RR_thigh">
    <inertial>
      <origin xyz="0 0 -0.1"/>
      <mass value="0.8"/>
      <inertia ixx="0.00272667" ixy="0" ixz="0" iyy="0.00277333" iyz="0" izz="0.000166667"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.1"/><geometry><box size="0.04 0.03 0.2"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><box size="0.04 0.03 0.2"/></geometry></collision>
  </link>
  <joint name="RR_knee" type="revolute">
    <parent link="RR_thigh"/>
    <child link="RR_shin"/>
    <origin xyz="0 0 -0.2"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="0" effort="35" velocity="20"/>
  </joint>
  <link name="RR_shin">
    <inertial>
      <origin xyz="0 0 -0.09"/>
      <mass value="0.2"/>
      <inertia ixx="0.000546667" ixy="0" ixz="0" iyy="0.000546667" iyz="0" izz="1.33333e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.09"/><geometry><box size="0.02 0.02 0.18"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 -0.09"/><geometry><box size="0.02 0.02 0.18"/></geometry></collision>
  </link>
  <joint name="RR_ankle" type="fixed">
    <parent link="RR_shin"/>
    <child link="RR_foot"/>
    <origin xyz="0 0 -0.2"/>
  </joint>
  <link name="RR_foot">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.05"/>
      <inertia ixx="1.25e-05" ixy="0" ixz="0" iyy="1.25e-05" iyz="0" izz="1.25e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/><geometry><sphere radius="0.025"/></geometry>
      <material name="rubber"/>
    </visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.025"/></geometry></collision>
  </link>
</robot>
