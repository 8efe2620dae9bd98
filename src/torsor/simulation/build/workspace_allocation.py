"""Makes a thread's working memory, and grows it when a step asks."""

from typing import Any, get_args

from torsor.collision.broadphase import space
from torsor.compiler import Struct, zeros
from torsor.compiler.lang.memory import fields
from torsor.errors import SimulationError
from torsor.limits import MAX_FACTOR_BLOCKS
from torsor.simulation.build.stages import stages_for
from torsor.simulation.build.world_arrays import WorldArrays
from torsor.simulation.engine.activation import CROWD
from torsor.simulation.engine.workspace import Island, Workspace
from torsor.solver.block_lu import BlockMatrix
from torsor.solver.heap_memory import Heap
from torsor.solver.rows import System
from torsor.status import Status

_AT_FIRST = 16  # The length of a buffer that grows.


def new_workspace(states: WorldArrays) -> Workspace:
    layout = states.layout
    sizes = layout.sizes
    movers = len(layout.movers)
    triples = layout.sizes["triples"]
    entries = len(layout.mass_columns)

    def mass() -> BlockMatrix:
        blocks: BlockMatrix = _made(BlockMatrix, diagonal=triples, lower=entries, upper=entries)
        blocks["starts"], blocks["columns"] = layout.mass_starts, layout.mass_columns
        return blocks

    matrix = _made(
        BlockMatrix, starts=triples + 1, diagonal=triples, columns=_AT_FIRST, lower=_AT_FIRST, upper=_AT_FIRST
    )
    system = _made(
        System, **dict.fromkeys(("inverse_mass_diagonal", "v_free", "v", "step", "heading", "scales", "local"), triples)
    )
    _allot(system, members=movers, links=4 * triples, rows=_AT_FIRST, blocks=_AT_FIRST, responses=_AT_FIRST)
    system["mass"], system["factors"], system["matrix"], system["owners"] = mass(), mass(), matrix, layout.owners
    system["heap"] = _allot(Heap(crowd=CROWD), odometers=triples, watches=_AT_FIRST, saved=_AT_FIRST, queue=_AT_FIRST)
    stages = stages_for(layout.scene)
    system["solve_heap"] = stages.pop("solve_heap", None)

    work = Workspace(system=system, island=Island(), gears=layout.motors.gears.copy(), **stages)
    if layout.sensing.drawn is not None:
        work["drawn"] = space.new_space(layout.sensing.drawn.colliders)
    if len(layout.sim_model["ray_sensors"]):
        work["solid"] = space.new_space(layout.arrangement.colliders)
    for length, names in (
        (triples, "v mean_applied positions errors forces applied saturated servos guess bias"),
        (triples, "shift shift_impulses total_impulses spare"),
        (sizes["q"], "q middle slopes"),
        (2 * sizes["q"], "trial"),
        (sizes["commands"], "commands"),
        (sizes["axes"], "axes"),
        (sizes["frames"], "poses flows new_flows motion_bounds wanted strays"),
        (movers, "members leaders first_end"),
        (states["memory"].shape[1], "memory"),
        (sizes["loops"], "loop_errors loop_bias"),
        (len(layout.sim_model["loop_triples"]), "loop_blocks"),
        (sizes["motors"], "motors pulls lengths curvatures"),
        (len(layout.motors.gears), "moments"),
        (sizes["impulses"], "impulses warm"),
        (len(layout.arrangement.links), "last_pair"),
        (_AT_FIRST, "edges pairs contacts spare_contacts points geometric stash"),
        (2 * _AT_FIRST, "next_end"),
        (sizes["links"], "loads"),
        (sizes["sites"], "site_loads"),
        (sizes["channels"], "truths"),
        (len(layout.sensors), "sensor_poses"),
        (len(layout.sensing.probes), "probes"),
    ):
        _allot(work, **dict.fromkeys(names.split(), length))
    return work


def _made(kind: Any, **lengths: int) -> Any:
    return _allot(kind(), **lengths)


def _allot(struct: Struct, **lengths: int) -> Struct:
    kind: type = type(struct)
    for name, length in lengths.items():
        struct[name] = zeros(get_args(fields(kind)[name])[0], length)
    return struct


def make_room(states: WorldArrays, work: Workspace, status: Status) -> bool:
    """Doubles the buffers that a status says are full, and says whether they are the workspace's own.

    The one that the step tests grows last, in case of Ctrl-C.
    """
    system = work["system"]
    if status == Status.NO_ROOM_FOR_FACTORS and len(system["matrix"]["columns"]) >= MAX_FACTOR_BLOCKS:
        raise SimulationError(
            f"Newton's method would need over {MAX_FACTOR_BLOCKS:,} blocks for an island of "
            f'{system["member_count"]:,} bodies. Use solver="auto".'
        )
    full: dict[Status, list[tuple[Struct, str]]] = {
        Status.NO_ROOM_FOR_ROWS: [
            (work, "geometric"),
            (work, "stash"),
            *((system["heap"], name) for name in ("watches", "saved", "queue")),
            (system, "rows"),
        ],
        Status.NO_ROOM_FOR_BLOCKS: [(system, "blocks")],
        Status.NO_ROOM_FOR_RESPONSES: [(system, "responses")],
        Status.NO_ROOM_FOR_FACTORS: [(system["matrix"], name) for name in ("lower", "upper", "columns")],
        Status.NO_ROOM_FOR_ISLANDS: [
            (work, name) for name in ("next_end", "pairs", "edges", "points", "spare_contacts", "contacts")
        ],
    }
    if status not in full:
        space.grow(states.spaces[work["world"]], status)
    for struct, name in full.get(status, ()):
        struct.grow(name)
    return status in full
