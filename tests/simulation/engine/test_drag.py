"""A fluid's drag on a box, against closed forms."""

import numpy as np
import pytest

import torsor as ts
from tests.compare import close

SIDES = np.array([0.1, 0.2, 0.3])


def immersed(*, gravity=(0, 0, 0), velocity=(0, 0, 0), mass=1.0, worlds=None, **fluid):
    world = ts.World(gravity=gravity)
    world.set_fluid(**fluid)
    world.add_body("box", ts.Box(SIDES), mass=mass, velocity=velocity)
    return ts.Simulation(world, worlds=worlds)


def test_a_box_falls_at_its_terminal_speed_whatever_mass_is_set():
    sim = immersed(gravity=(0, 0, -9.81), density=1000.0, worlds=2)
    sim.set({"box.mass": [1.0, 4.0], "box.inertia": np.array([1.0, 4.0])[:, None, None] * sim.get("box.inertia")})
    sim.step(2000)
    close(sim["box"].v[:, 5], -np.sqrt(2 * np.array([1.0, 4.0]) * 9.81 / (1000 * 0.1 * 0.2)), 5e-3)


@pytest.mark.parametrize("mass", [1.0, 1e-6])
def test_pressure_slows_a_box_exactly_however_light_it_is(mass):
    sim = immersed(velocity=(3, 0, 0), mass=mass, density=1000.0)
    sim.step(100)
    close(sim["box"].v[3], 3 / (1 + 1000 * 0.2 * 0.3 / 2 * 3 * 0.1 / mass), 1e-6)


def test_a_wind_carries_a_box_along_as_stokes_says():
    sim = immersed(viscosity=0.5)
    sim.set("fluid.wind", (0, 2, 0))
    sim.step(1000)
    close(sim["box"].v[4], 2 * (1 - np.exp(-3 * np.pi * SIDES.mean() * 0.5)), 1e-3)


def test_a_mount_feels_the_drag_on_what_it_holds_in_a_current():
    builder = ts.RobotBuilder().link(
        "vane", mass=2.0, center_of_mass=(0, 0, 0.4), inertia=2 / 12 * (SIDES @ SIDES - SIDES**2)
    )
    builder.joint("mount", "prismatic", "world", "vane", axis=(0, 1, 0))
    world = ts.World(gravity=(0, 0, 0))
    world.set_fluid(density=1.2, wind=(5, 0, 0))
    world.add_robot("r", builder.build())
    world.add_sensor("load", "force_torque", "r::mount")
    sim = ts.Simulation(world)
    sim.step(3)
    drag = 1.2 / 2 * 0.2 * 0.3 * 5**2
    close(sim.read("load"), [0, -0.4 * drag, 0, -drag, 0, 0], 1e-3)
