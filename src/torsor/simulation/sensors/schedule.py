"""When a sensor takes a reading."""

from torsor.compiler import Buffer, compiled
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.state import FORGET, GO_ON, State


@compiled
def is_due(model: SimModel, state: State, restarts: Buffer[int], s: int) -> bool:
    """`restarts` has what each sensor does after an assignment, and is empty after a step."""
    sensor = model.sensors[s]
    if len(restarts) and (sensor.is_summary or restarts[s] != GO_ON):
        return restarts[s] == FORGET or not sensor.is_summary
    return sensor.period == 1 or state.clock.steps % sensor.period == 0
