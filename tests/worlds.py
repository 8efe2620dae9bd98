"""Small simulations for the tests."""

import functools

import torsor as ts
from torsor.simulation.build.standing import on_the_ground

G, CUBE = 9.81, ts.Box((0.1, 0.1, 0.1))

# An arm with nearly every kind of row and force, among some loose things.
WORKSHOP = """
<mujoco>
  <option timestep="0.004" density="1.2" viscosity="2e-5" wind="3 0 0"/>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" condim="6" friction="0.7 0.01 0.001"/>
    <geom name="step" type="box" size="0.1 0.1 0.02" pos="0.33 0.15 0.02"/>
    <body name="handle" mocap="true" pos="-0.3 0 0.3"/>
    <body name="lamp" pos="-0.3 0 0.2"><freejoint/><geom type="capsule" size="0.02 0.04"/></body>
    <body name="upper" pos="0 0 0.3">
      <joint name="yaw" axis="0 0 1" range="-30 30" frictionloss="0.05" armature="0.01"/>
      <joint name="pitch" axis="0 1 0" range="-20 70" stiffness="0.5" damping="0.1"/>
      <geom type="capsule" fromto="0 0 0 0.2 0 0" size="0.02"/>
      <site name="root" pos="0.05 0 0.04"/>
      <body name="lower" pos="0.2 0 0">
        <joint name="elbow" axis="0 1 0" range="0 100" actuatorfrcrange="-2 2"/>
        <geom type="cylinder" fromto="0 0 0 0.15 0 0" size="0.02"/>
        <site name="tip" pos="0.1 0 0.04"/>
        <body name="pad" pos="0.17 0 0">
          <joint name="wrist" axis="0 1 0"/>
          <geom type="box" size="0.01 0.03 0.03"/>
        </body>
      </body>
    </body>
    <body name="cube" pos="0.27 -0.03 0.03"><freejoint/><geom type="box" size="0.03 0.03 0.03" density="300"/></body>
    <body name="egg" pos="0.3 0.1 0.08"><freejoint/><geom type="ellipsoid" size="0.03 0.02 0.02"/></body>
  </worldbody>
  <equality>
    <joint joint1="wrist" joint2="elbow" polycoef="0 -0.3 0 0 0"/>
    <connect body1="lamp" body2="handle" anchor="0.02 0 0.1"/>
  </equality>
  <tendon>
    <spatial name="cord" stiffness="20" range="0 0.28"><site site="root"/><site site="tip"/></spatial>
  </tendon>
  <actuator>
    <position joint="yaw" kp="8" kv="0.3" timeconst="0.02"/>
    <position joint="pitch" kp="10" kv="0.5" forcerange="-3 3"/>
    <position joint="elbow" kp="6" kv="0.2"/>
    <motor joint="elbow" gear="0.5"/>
    <adhesion body="pad" ctrlrange="0 1" gain="3"/>
  </actuator>
  <sensor><actuatorfrc actuator="yaw"/><force site="tip"/><tendonpos tendon="cord"/></sensor>
</mujoco>
"""


def alone(robot, *, gravity=(0, 0, -G), q=None, v=None, **options):
    """The simulation, and the robot in it."""
    world = ts.World(gravity=gravity)
    world.add_robot("r", robot, q=q, v=v)
    sim = ts.Simulation(world, **options)
    return sim, sim["r"]


def slider(mass=2.0, **joint):
    """It falls along its axis."""
    return (
        ts.RobotBuilder().link("a", mass=mass).joint("j", "prismatic", "world", "a", axis=(0, 0, -1), **joint).build()
    )


def floor(**surface):
    world = ts.World()
    world.add_ground(**surface)
    return world


@functools.cache
def quadruped():
    return ts.load(ts.demos.QUADRUPED, floating=True)


def yard():
    """A quadruped, with a noisy sensor, and things that fall on it and beside it."""
    world = on_the_ground(quadruped(), "dog", ts.demos.STANDING["quadruped"])
    world.add_body("cube", CUBE, mass=1, position=(0.02, 0.01, 0.5), angular_velocity=(1, 2, 3))
    world.add_body(
        "can", ts.Cylinder(0.04, 0.1), mass=0.3, position=(0.6, 0, 0.2), angular_velocity=(4, 0, 0), restitution=0.5
    )
    world.add_sensor("imu", "imu", "dog", noise=0.1, latency=0.003)
    return world


def in_the_yard(**options):
    sim = ts.Simulation(yard(), **options)
    sim["dog"].servo(kp=80, kd=2)
    sim.set("dog.delay", 0.002)
    return sim
