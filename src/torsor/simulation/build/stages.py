"""Which of the step's optional stages a scene needs. A scene compiles only those."""

from typing import Any

from torsor.compiler.runtime.loops import Compiled
from torsor.model.scene import Body, PlacedRobot, Scene
from torsor.model.sensors import OF_RAYS
from torsor.simulation.build.entity_layout import passive_lines
from torsor.simulation.engine.activation import CROWD
from torsor.simulation.engine.adhesion_rows import add_adhesion_rows
from torsor.simulation.engine.drag import add_drag, add_drag_loads
from torsor.simulation.engine.equilibrium import hold_still
from torsor.simulation.engine.joint_rows import add_loop_rows, add_motor_rows
from torsor.simulation.engine.motors import activate, drive_motors, report_pulls
from torsor.simulation.engine.tie_rows import add_tie_loads, add_tie_rows
from torsor.simulation.sensors.contact_readings import read_contacts
from torsor.simulation.sensors.contact_summaries import summarize_contacts
from torsor.simulation.sensors.mounting import OF_WRENCHES
from torsor.simulation.sensors.ray_readings import read_rays
from torsor.solver.heaps import solve_heap


def stages_for(scene: Scene) -> dict[str, Compiled[Any]]:
    """The compiled loops that a `Workspace` and its `System` must point to, by their fields."""
    models = [thing.model for thing in scene.things if isinstance(thing, PlacedRobot)]
    actuators = [actuator for model in models for actuator in model.actuators]
    has_motors = actuators or any(map(passive_lines, models))
    sensors = {sensor.type for sensor in scene.sensors}
    has_strings = any(tendon.branches for model in models for tendon in model.tendons)
    reads_pulls = sensors & {"actuator_force", "tendon_actuator_force"} or (
        has_strings and sensors & OF_WRENCHES.keys()
    )
    may_heap = len(models) + sum(isinstance(thing, Body) and thing.kind == "free" for thing in scene.things) > CROWD
    stages: dict[str, tuple[Compiled[Any], Any]] = {
        "drive_motors": (drive_motors, has_motors),
        "report_pulls": (report_pulls, has_motors and reads_pulls),
        "add_motor_rows": (add_motor_rows, has_motors),
        "add_loop_rows": (add_loop_rows, any(model.all_loops for model in models)),
        "activate": (activate, actuators),
        "add_drag": (add_drag, scene.fluid),
        "add_drag_loads": (add_drag_loads, scene.fluid and sensors & OF_WRENCHES.keys()),
        "add_tie_rows": (add_tie_rows, scene.loops),
        "add_tie_loads": (add_tie_loads, scene.loops and sensors & OF_WRENCHES.keys()),
        "add_adhesion_rows": (add_adhesion_rows, any(actuator.adhesion for actuator in actuators)),
        "read_contacts": (read_contacts, any(sensor.chooses_contacts for sensor in scene.sensors)),
        "summarize_contacts": (summarize_contacts, "contact_summary" in sensors),
        "read_rays": (read_rays, sensors.intersection(OF_RAYS)),
        "hold_still": (hold_still, may_heap),
        "solve_heap": (solve_heap, may_heap),
    }
    return {name: stage for name, (stage, is_needed) in stages.items() if is_needed}
