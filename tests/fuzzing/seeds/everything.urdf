<robot name="everything">
  <material name="red"><color rgba="1 0 0 1"/></material>
  <link name="world"/>
  <link name="a">
    <inertial>
      <origin xyz="0.1 0 0" rpy="0.1 0.2 0.3"/><mass value="1"/>
      <inertia ixx="0.2" ixy="0.01" ixz="0" iyy="0.3" iyz="0" izz="0.4"/>
    </inertial>
    <visual name="v"><geometry><mesh filename="part.obj" scale="1 2 1"/></geometry><material name="red"/></visual>
    <collision><origin quat_xyzw="0 0 1 1"/><geometry><capsule radius="0.1" length="1"/></geometry></collision>
  </link>
  <link name="b"><collision name="c"><geometry><mesh filename="part.obj" scale="1 1 1"/></geometry></collision></link>
  <link name="c"><collision><geometry><sphere radius="0.1"/></geometry></collision></link>
  <link name="d"><visual><geometry><mesh filename="package://gone/a.stl"/></geometry></visual></link>
  <link name="e"/>
  <joint name="free" type="floating"><parent link="world"/><child link="a"/></joint>
  <joint name="j" type="revolute">
    <parent link="a"/><child link="b"/><origin xyz="1 0 0" rpy="0 1 0"/><axis xyz="0 1 0"/>
    <limit lower="-1" upper="1" effort="5" velocity="2"/><dynamics damping="0.1" friction="0.2"/>
    <safety_controller k_velocity="1"/>
  </joint>
  <joint name="k" type="continuous">
    <parent link="b"/><child link="c"/><origin xyz="0 1 0"/><mimic joint="j" multiplier="2" offset="0.1"/>
  </joint>
  <joint name="l" type="planar"><parent link="a"/><child link="d"/><axis xyz="0 0 1"/></joint>
  <joint name="m" type="prismatic">
    <parent link="d"/><child link="e"/><limit lower="0" upper="1"/><mimic joint="k" multiplier="-1" offset="1"/>
  </joint>
  <transmission name="t"><joint name="j"/><actuator name="u"><mechanicalReduction>2</mechanicalReduction></actuator></transmission>
  <ros2_control name="r"><joint name="j"><command_interface name="effort"/></joint></ros2_control>
  <gazebo reference="a"><mu1>0.2</mu1><mu2 value="0.3"/><turnGravityOff>true</turnGravityOff></gazebo>
  <gazebo reference="j"><stopCfm>0.1</stopCfm><stopErp value="0.3"/></gazebo>
  <gazebo reference="b"><collision><surface><friction><ode><mu>0.2</mu></ode></friction></surface></collision></gazebo>
  <gazebo>
    <plugin filename="libgazebo_ros_control.so"/>
    <joint name="pin" type="revolute">
      <parent>c</parent><child>d</child><pose relative_to="j">1 0 0 0 0 0</pose><axis><xyz>0 1 0</xyz></axis>
    </joint>
  </gazebo>
</robot>
