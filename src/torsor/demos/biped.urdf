<?xml version="1.0"?>
<!-- A biped of 30 kg, facing along x. A foot's origin is the middle of its sole. Each link is one uniform solid. -->
<robot name="biped">
  <material name="shell"><color rgba="0.93 0.55 0.13 1"/></material>
  <material name="metal"><color rgba="0.62 0.65 0.69 1"/></material>
  <material name="motor"><color rgba="0.22 0.24 0.28 1"/></material>
  <material name="rubber"><color rgba="0.08 0.08 0.09 1"/></material>
  <link name="base">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="4.0"/>
      <inertia ixx="0.0258667" ixy="0" ixz="0" iyy="0.00986667" iyz="0" izz="0.0290667"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/><geometry><box size="0.14 0.26 0.1"/></geometry>
      <material name="motor"/>
    </visual>
    <collision><origin xyz="0 0 0"/><geometry><box size="0.14 0.26 0.1"/></geometry></collision>
  </link>
  <joint name="waist" type="fixed">
    <parent link="base"/>
    <child link="torso"/>
    <origin xyz="0 0 0.05"/>
  </joint>
  <link name="torso">
    <inertial>
      <origin xyz="0 0 0.2"/>
      <mass value="12.0"/>
      <inertia ixx="0.2384" ixy="0" ixz="0" iyy="0.1856" iyz="0" izz="0.104"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.2"/><geometry><box size="0.16 0.28 0.4"/></geometry>
      <material name="shell"/>
    </visual>
    <collision><origin xyz="0 0 0.2"/><geometry><box size="0.16 0.28 0.4"/></geometry></collision>
  </link>
  <joint name="left_hip_yaw" type="revolute">
    <parent link="base"/>
    <child link="left_swivel"/>
    <origin xyz="0 0.09 -0.05"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.8" upper="0.8" effort="60" velocity="12"/>
  </joint>
  <link name="left_swivel">
    <inertial>
      <origin xyz="0 0 -0.02"/>
      <mass value="0.5"/>
      <inertia ixx="0.000266667" ixy="0" ixz="0" iyy="0.000266667" iyz="0" izz="0.0004"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.02"/><geometry><cylinder radius="0.04" length="0.04"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 -0.02"/><geometry><cylinder radius="0.04" length="0.04"/></geometry></collision>
  </link>
  <joint name="left_hip_roll" type="revolute">
    <parent link="left_swivel"/>
    <child link="left_hip"/>
    <origin xyz="0 0 -0.08"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.6" upper="0.6" effort="100" velocity="12"/>
  </joint>
  <link name="left_hip">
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
  <joint name="left_hip_pitch" type="revolute">
    <parent link="left_hip"/>
    <child link="left_thigh"/>
    <origin xyz="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.8" upper="0.8" effort="120" velocity="12"/>
  </joint>
  <link name="left_thigh">
    <inertial>
      <origin xyz="0 0 -0.18"/>
      <mass value="3.0"/>
      <inertia ixx="0.020825" ixy="0" ixz="0" iyy="0.020825" iyz="0" izz="0.00245"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.18"/><geometry><box size="0.07 0.07 0.28"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 -0.18"/><geometry><box size="0.07 0.07 0.28"/></geometry></collision>
  </link>
  <joint name="left_knee" type="revolute">
    <parent link="left_thigh"/>
    <child link="left_shin"/>
    <origin xyz="0 0 -0.32"/>
    <axis xyz="0 1 0"/>
    <limit lower="0" upper="2.4" effort="150" velocity="12"/>
  </joint>
  <link name="left_shin">
    <inertial>
      <origin xyz="0 0 -0.145"/>
      <mass value="1.9"/>
      <inertia ixx="0.0137948" ixy="0" ixz="0" iyy="0.0137948" iyz="0" izz="0.000957917"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.145"/><geometry><box size="0.055 0.055 0.29"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 -0.145"/><geometry><box size="0.055 0.055 0.29"/></geometry></collision>
  </link>
  <joint name="left_ankle_pitch" type="revolute">
    <parent link="left_shin"/>
    <child link="left_ankle"/>
    <origin xyz="0 0 -0.32"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.0" upper="0.8" effort="80" velocity="12"/>
  </joint>
  <link name="left_ankle">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.3"/>
      <inertia ixx="0.000108" ixy="0" ixz="0" iyy="0.000108" iyz="0" izz="0.000108"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/><geometry><sphere radius="0.03"/></geometry>
      <material name="motor"/>
    </visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.03"/></geometry></collision>
  </link>
  <joint name="left_ankle_roll" type="revolute">
    <parent link="left_ankle"/>
    <child link="left_instep"/>
    <origin xyz="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.5" upper="0.5" effort="50" velocity="12"/>
  </joint>
  <link name="left_instep"/>
  <joint name="left_sole" type="fixed">
    <parent link="left_instep"/>
    <child link="left_foot"/>
    <origin xyz="0.02 0 -0.065"/>
  </joint>
  <link name="left_foot">
    <inertial>
      <origin xyz="0 0 0.015"/>
      <mass value="0.8"/>
      <inertia ixx="0.000726667" ixy="0" ixz="0" iyy="0.00272667" iyz="0" izz="0.00333333"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.015"/><geometry><box size="0.2 0.1 0.03"/></geometry>
      <material name="rubber"/>
    </visual>
    <collision><origin xyz="0 0 0.015"/><geometry><box size="0.2 0.1 0.03"/></geometry></collision>
  </link>
  <joint name="right_hip_yaw" type="revolute">
    <parent link="base"/>
    <child link="right_swivel"/>
    <origin xyz="0 -0.09 -0.05"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.8" upper="0.8" effort="60" velocity="12"/>
  </joint>
  <link name="right_swivel">
    <inertial>
      <origin xyz="0 0 -0.02"/>
      <mass value="0.5"/>
      <inertia ixx="0.000266667" ixy="0" ixz="0" iyy="0.000266667" iyz="0" izz="0.0004"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.02"/><geometry><cylinder radius="0.04" length="0.04"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 -0.02"/><geometry><cylinder radius="0.04" length="0.04"/></geometry></collision>
  </link>
  <joint name="right_hip_roll" type="revolute">
    <parent link="right_swivel"/>
    <child link="right_hip"/>
    <origin xyz="0 0 -0.08"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.6" upper="0.6" effort="100" velocity="12"/>
  </joint>
  <link name="right_hip">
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
  <joint name="right_hip_pitch" type="revolute">
    <parent link="right_hip"/>
    <child link="right_thigh"/>
    <origin xyz="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.8" upper="0.8" effort="120" velocity="12"/>
  </joint>
  <link name="right_thigh">
    <inertial>
      <origin xyz="0 0 -0.18"/>
      <mass value="3.0"/>
      <inertia ixx="0.020825" ixy="0" ixz="0" iyy="0.020825" iyz="0" izz="0.00245"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.18"/><geometry><box size="0.07 0.07 0.28"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 -0.18"/><geometry><box size="0.07 0.07 0.28"/></geometry></collision>
  </link>
  <joint name="right_knee" type="revolute">
    <parent link="right_thigh"/>
    <child link="right_shin"/>
    <origin xyz="0 0 -0.32"/>
    <axis xyz="0 1 0"/>
    <limit lower="0" upper="2.4" effort="150" velocity="12"/>
  </joint>
  <link name="right_shin">
    <inertial>
      <origin xyz="0 0 -0.145"/>
      <mass value="1.9"/>
      <inertia ixx="0.0137948" ixy="0" ixz="0" iyy="0.0137948" iyz="0" izz="0.000957917"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.145"/><geometry><box size="0.055 0.055 0.29"/></geometry>
      <material name="metal"/>
    </visual>
    <collision><origin xyz="0 0 -0.145"/><geometry><box size="0.055 0.055 0.29"/></geometry></collision>
  </link>
  <joint name="right_ankle_pitch" type="revolute">
    <parent link="right_shin"/>
    <child link="right_ankle"/>
    <origin xyz="0 0 -0.32"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.0" upper="0.8" effort="80" velocity="12"/>
  </joint>
  <link name="right_ankle">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.3"/>
      <inertia ixx="0.000108" ixy="0" ixz="0" iyy="0.000108" iyz="0" izz="0.000108"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/><geometry><sphere radius="0.03"/></geometry>
      <material name="motor"/>
    </visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.03"/></geometry></collision>
  </link>
  <joint name="right_ankle_roll" type="revolute">
    <parent link="right_ankle"/>
    <child link="right_instep"/>
    <origin xyz="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.5" upper="0.5" effort="50" velocity="12"/>
  </joint>
  <link name="right_instep"/>
  <joint name="right_sole" type="fixed">
    <parent link="right_instep"/>
    <child link="right_foot"/>
    <origin xyz="0.02 0 -0.065"/>
  </joint>
  <link name="right_foot">
    <inertial>
      <origin xyz="0 0 0.015"/>
      <mass value="0.8"/>
      <inertia ixx="0.000726667" ixy="0" ixz="0" iyy="0.00272667" iyz="0" izz="0.00333333"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.015"/><geometry><box size="0.2 0.1 0.03"/></geometry>
      <material name="rubber"/>
    </visual>
    <collision><origin xyz="0 0 0.015"/><geometry><box size="0.2 0.1 0.03"/></geometry></collision>
  </link>
</robot>
