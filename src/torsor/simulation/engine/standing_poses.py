"""Places a world's frames and shapes as it stands, for what looks at it between steps."""

from torsor.collision.broadphase.broad_phase import move_colliders
from torsor.collision.broadphase.space import MotionBound, Space
from torsor.compiler import compiled_loop
from torsor.simulation.engine.sim_model import SimModel
from torsor.simulation.engine.smooth_dynamics import take_pose
from torsor.simulation.engine.state import State
from torsor.simulation.engine.workspace import Workspace


@compiled_loop
def place_frames(model: SimModel, state: State, work: Workspace) -> None:
    """Fills in `work.poses`."""
    for m in range(len(model.mechanisms)):
        take_pose(model, state, work, m, state.q, state.v, 0.0)


@compiled_loop
def place_shapes(model: SimModel, state: State, work: Workspace, space: Space) -> None:
    """Places the movers of a space that is not the world's own."""
    place_frames(model, state, work)
    for f in range(len(model.frames)):
        work.motion_bounds[f] = MotionBound(0.0, 0.0, True)
    move_colliders(space, work.poses, work.motion_bounds, 0.0)
