"""One figure of all that a recording holds."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from torsor.arguments import Array
from torsor.errors import counted, unknown_name
from torsor.files import file_name
from torsor.limits import MAX_PLOT_ROWS
from torsor.model.coordinates import name_list
from torsor.model.scene import Body, Scene
from torsor.robot import Robot
from torsor.simulation.energies import recorded_energies
from torsor.simulation.recording.properties import places
from torsor.simulation.recording.recording import (
    Recording,
    Track,
    recorded_channels,
    recorded_properties,
    recorded_scene,
    world_index,
)
from torsor.viewing.plots.figures import COLORS, Panel, Row, check_plot_file, figure_of, save_figure
from torsor.viewing.plots.joints import free_row, robot_rows
from torsor.viewing.timelines import elapsed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from torsor.identification import Fidelity, Identification

_BODIES_APART = 3  # More than these share a row.
_CONTACT = ["fx", "fy", "fz"]  # A contact sensor's channels.


def plot(
    recording: "Recording | Identification | Fidelity",
    path: str | os.PathLike[str] | None = None,
    *,
    names: str | Iterable[str] | None = None,
    world: int = 0,
) -> "Figure":
    """Plots a recording's motion, torques against their limits, energy, and what its "contact" sensors read.

    It also plots an `Identification`'s held-out torques, or a `Fidelity`'s errors. It returns a matplotlib `Figure`,
    which is outside pyplot.
    path: a .png or an .svg file to save it to.
    names: the robots and bodies to plot. By default, all.
    world: which one of a batch.
    """
    file = None if path is None else file_name(path)
    if file is not None:
        check_plot_file(file)
    if isinstance(recording, Recording):
        figure = _recording_figure(recording, names, world)
    else:
        from torsor.viewing.plots.fits import fit_figure  # It brings SciPy.

        figure = fit_figure(recording)
    if file is not None:
        save_figure(figure, file)
    return figure


def _recording_figure(recording: Recording, names: str | Iterable[str] | None, world: int) -> "Figure":
    pick = world_index(recording, world)
    scene = recorded_scene(recording)
    t = recording.t[pick][0] + elapsed(recording, world)
    tracks = {name: Track(*(array[pick] for array in recording[name])) for name in recording.names}
    chosen = tracks.keys() if names is None else name_list(names, "body or robot")
    for name in chosen:
        if name not in tracks:
            raise unknown_name("moving body or robot", name, tracks)

    efforts = recorded_properties(recording, world).efforts
    rows = list(_motion_rows(scene, {name: tracks[name] for name in chosen}, efforts))
    title = f"{next(iter(chosen)) if len(chosen) == 1 else counted(len(chosen), 'moving thing')}, {np.ptp(t):.6g} s"
    if len(rows) > MAX_PLOT_ROWS:
        title += f": the first {MAX_PLOT_ROWS} of {len(rows)} limbs and bodies"
    forces = {name: x[pick] for name, x in recording.sensors.items() if recorded_channels(recording, name) == _CONTACT}
    energy = _energy_row(*recorded_energies(recording, world))
    return figure_of(title, t, [*rows[:MAX_PLOT_ROWS], energy, *_contact_rows(forces)])


def _motion_rows(scene: Scene, tracks: Mapping[str, Track], efforts: Array) -> Iterator[Row]:
    bodies = {}
    where = places(scene)
    for thing in (thing for thing in scene.things if thing.name in tracks):
        if isinstance(thing, Body):
            bodies[thing.name] = tracks[thing.name]
        else:
            yield from robot_rows(thing.name, Robot(thing.model), tracks[thing.name], efforts[where[thing.name].v])
    if len(bodies) <= _BODIES_APART:
        yield from (free_row(name, q, v) for name, (q, v, _) in bodies.items())
        return
    moved = {name: np.linalg.norm(q[:, :3] - q[0, :3], axis=1) for name, (q, _, _) in bodies.items()}
    shown = _largest(moved)
    q, v = (np.stack([bodies[name][k] for name in shown], axis=1) for k in range(2))
    panels = [
        Panel("distance from the start", "m", np.stack([moved[name] for name in shown], axis=1)),
        Panel("height", "m", q[..., 2]),
        Panel("speed", "m/s", np.linalg.norm(v[..., 3:], axis=-1)),
        Panel("angular speed", "rad/s", np.linalg.norm(v[..., :3], axis=-1)),
    ]
    yield Row(panels, shown, "Bodies" + _among(shown, bodies, "move furthest"))


def _energy_row(kinetic: Array, potential: Array) -> Row:
    values = np.column_stack([kinetic, potential, kinetic + potential])
    change = np.where([False, False, True], values - values[0], np.nan)  # On its own scale, where a drift shows.
    panels = [Panel("energy", "J", values), Panel("change in the total", "J", change)]
    return Row(panels, ("kinetic", "potential", "total"), "Energy")


def _contact_rows(forces: Mapping[str, Array]) -> Iterator[Row]:
    """An impact's peak dwarfs the forces of rest, so the second panel stops short of the peaks."""
    sizes = {name: np.linalg.norm(force, axis=1) for name, force in forces.items() if force.any()}
    if shown := _largest(sizes):
        values = np.stack([sizes[name] for name in shown], axis=1)
        panels = [Panel("force", "N", values)]
        usual = 1.3 * np.quantile(values.max(axis=1), 0.9)
        if 0 < 2 * usual < values.max():
            panels.append(Panel("force, below the peaks", "N", values, top=usual))
        yield Row(panels, shown, "Contact" + _among(shown, sizes, "bear most"))


def _largest(curves: Mapping[str, Array]) -> list[str]:
    """The largest curves: as many as there are colours, in their own order."""
    best = set(sorted(curves, key=lambda name: -curves[name].max())[: len(COLORS)])
    return [name for name in curves if name in best]


def _among(shown: list[str], everything: Mapping[str, object], how: str) -> str:
    return f": the {len(shown)} of {len(everything):,} that {how}" if len(everything) > len(shown) else ""
