"""What a simulation did, and its files."""

import copy
import os
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError, ModelError, unknown_name
from torsor.files import file_name
from torsor.formats.output import check_output
from torsor.formats.tables.writing import write_table
from torsor.model.parts import check_magnitude
from torsor.model.scene import SEPARATOR, Body, Scene, link_names
from torsor.simulation.recording.archives import read_archive, write_archive
from torsor.simulation.recording.contact_table import check_table
from torsor.simulation.recording.properties import Properties, property_shapes

VERSION = 1
_PREFIXES = ("q", "v", "tau", "sensors")  # The kinds of column in a table.


class Track(NamedTuple):
    """The recorded motion of one robot or body. In a batch, the worlds' axis comes first."""

    q: Array
    """(rows, nq): the positions, in radians or metres."""
    v: Array
    """(rows, nv): the velocities, in rad/s or m/s."""
    applied_torque: Array
    """(rows, nv): what the motors gave over the step before each row, in N·m or N."""


class Recording:
    """What a simulation did, as `sim.rollout` gives it. `recording[name]` is a robot's or a body's `Track`.

    The first row is the start, and `len` counts the rows. In a batch, each array has the worlds' axis before theirs.
    """

    t: Array
    """(rows,): the time of each row, in seconds."""

    def __init__(
        self,
        t: Array,
        tracks: dict[str, Track],
        sensors: dict[str, Array],
        labels: dict[str, Any],
        scene: Scene,
        properties: Properties,
        contacts: Array | None = None,
    ) -> None:
        self.t = t
        self._tracks = tracks
        self._sensors = sensors
        self._labels = labels
        self._scene = scene
        self._properties = properties
        self._contacts = contacts

    def __repr__(self) -> str:
        return f"<Recording: {len(self):,} rows of {len(self._tracks)} things and {len(self._sensors)} sensors>"

    def __len__(self) -> int:
        return int(self.t.shape[-1])

    def __getitem__(self, name: str) -> Track:
        if not isinstance(name, str) or name not in self._tracks:
            raise unknown_name("moving body or robot", name, self._tracks)
        return self._tracks[name]

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the robots and bodies that can move. Each has a `Track`."""
        return tuple(self._tracks)

    @property
    def sensors(self) -> Mapping[str, Array]:
        """Each sensor's readings by its name, as (rows, channels)."""
        return MappingProxyType(self._sensors)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the recording as .npz or as .csv.

        The first has the shapes too, and `load` reads it. The second is a table with a column for each number.
        """
        save(self, file_name(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Recording":
        """Reads the .npz file that `save` wrote."""
        from torsor.model.serialization import unpacked

        labels, arrays = read_archive(path, "recording", VERSION)
        try:
            recording = put_together(labels, arrays, unpacked(labels.pop("scene"), arrays))
            recording._check()
        except KeyError as error:
            fault = f"it has no {error}"
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            fault = str(error).rstrip(".")
        else:
            return recording
        raise ModelError(f"the recording is damaged ({fault}). Copy or record it again.", file_name(path))

    def _check(self) -> None:
        """Raises a `ValueError` unless the arrays are what the labels and the scene say."""
        t = self.t
        sizes = {}
        for thing in self._scene.things:
            if not isinstance(thing, Body):
                sizes[thing.name] = [len(thing.q), len(thing.v)]
            elif thing.kind != "static":
                sizes[thing.name] = [7, 6]
        labelled = {name: list(map(len, labels)) for name, labels in self._labels["things"].items()}
        if labelled != {name: size for name, size in sizes.items() if size[1]}:
            raise ValueError("its rows do not fit the things of its scene")
        shapes = [(array, (*t.shape, len(names))) for names, array in self._columns()]
        shapes += zip(self._properties, ((*t.shape[:-1], *s) for s in property_shapes(self._scene)), strict=True)
        if t.ndim not in (1, 2) or not t.size or any(array.shape != shape for array, shape in shapes):
            raise ValueError("its arrays do not fit together")
        if t.dtype != float or any(array.dtype != float for array, _ in shapes):
            raise ValueError("its arrays must be of float64")
        states = (array for track in self._tracks.values() for array in (track.q, track.v))
        if not all(np.isfinite(array).all() for array in (t, *states)):
            raise ValueError("a time or a state is not finite")
        for array in (t, *(track.q for track in self._tracks.values())):
            check_magnitude(array, "a time or a position")
        if self._contacts is not None:
            links = sum(len(link_names(thing)) for thing in self._scene.things)
            check_table(self._contacts, rows=len(self), worlds=t.size // len(self), links=links)

    def _columns(self, kinds: Container[str] = _PREFIXES) -> Iterator[tuple[list[str], Array]]:
        """The columns of a table. With one thing, its columns are named as `read_log` reads them."""
        for name, track in self._tracks.items():
            positions, velocities = self._labels["things"][name]
            scope = name + SEPARATOR if len(self._tracks) > 1 else ""
            for prefix, labels, array in zip(_PREFIXES[:3], (positions, velocities, velocities), track, strict=True):
                if prefix in kinds:
                    yield [f"{scope}{prefix}_{label}" for label in labels], array
        for name, array in self._sensors.items() if "sensors" in kinds else ():
            yield [f"{name}.{label}" for label in self._labels["sensors"][name]], array


def recorded_scene(recording: Recording) -> Scene:
    """What it is a recording of. That of a file has only what it takes to draw it, and the joints' limits."""
    return recording._scene


def recorded_contacts(recording: Recording) -> Array | None:
    """Its table of contacts, if it was asked to keep them."""
    return recording._contacts


def recorded_labels(recording: Recording, name: str) -> tuple[list[str], list[str]]:
    """The labels of a thing's `q`, and of its `v`."""
    positions, velocities = recording._labels["things"][name]
    return positions, velocities


def recorded_channels(recording: Recording, sensor: str) -> list[str]:
    return list(recording._labels["sensors"][sensor])


def world_index(recording: Recording, world: int) -> tuple[Any, ...]:
    """What picks that world out of any of its arrays."""
    count = len(recording.t) if recording.t.ndim == 2 else 1
    if isinstance(world, bool) or not isinstance(world, int | np.integer) or not 0 <= world < count:
        raise ArgumentError(f"world must be a number from 0 to {count - 1}, not {world!r}.")
    return (world,) if recording.t.ndim == 2 else ()


def recorded_properties(recording: Recording, world: int) -> Properties:
    """The properties as they were at its end."""
    pick = world_index(recording, world)
    return Properties._make(array[pick] for array in recording._properties)


def with_scene(recording: Recording, scene: Scene) -> Recording:
    """The same rows, with another form of the same scene."""
    other = copy.copy(recording)
    other._scene = scene
    return other


def taken_apart(recording: Recording) -> tuple[dict[str, Any], dict[str, Array]]:
    """A recording's labels, and all its arrays by the names that its file has for them."""
    tracks = enumerate(recording._tracks.values())
    arrays = {"t": recording.t} | {f"{field}{k}": a for k, track in tracks for field, a in track._asdict().items()}
    arrays |= {f"sensor{k}": array for k, array in enumerate(recording._sensors.values())}
    if recording._contacts is not None:
        arrays["contacts"] = recording._contacts
    return recording._labels, arrays | recording._properties._asdict()


def put_together(labels: dict[str, Any], arrays: Mapping[str, Array], scene: Scene) -> Recording:
    things = enumerate(labels["things"])
    tracks = {name: Track(*(arrays[f"{field}{k}"] for field in Track._fields)) for k, name in things}
    sensors = {name: arrays[f"sensor{k}"] for k, name in enumerate(labels["sensors"])}
    properties = Properties(*(arrays[field] for field in Properties._fields))
    return Recording(arrays["t"], tracks, sensors, labels, scene, properties, arrays.get("contacts"))


def check_suffix(file: str) -> bool:
    """Whether it is to be an archive rather than a table. A pipe or a device gets a table."""
    suffix = Path(file).suffix.lower()
    if suffix not in (".npz", ".csv", ".txt", ""):
        raise ArgumentError(f'A recording is saved as .npz or .csv, not as "{suffix}".')
    return suffix == ".npz"


def save(recording: Recording, file: str, progress: Callable[[float], None] = lambda _: None, **more: Array) -> None:
    """Writes a recording. `more` are further columns for a table."""
    t = recording.t
    if check_suffix(file):
        from torsor.model.embedded_meshes import baked  # Only this has a use for reading meshes.
        from torsor.model.serialization import packed

        scene, shapes = packed(baked(recording._scene))
        labels, arrays = taken_apart(recording)
        write_archive(file, "recording", VERSION, labels | {"scene": scene}, arrays | shapes)
        return
    check_output(file, ())
    first = [(["time"], t.round(15)), *recording._columns(_PREFIXES[:2])]
    columns = [*first, *(([name], array) for name, array in more.items()), *recording._columns(_PREFIXES[2:])]
    if t.ndim == 2:
        columns.insert(0, (["world"], np.indices(t.shape)[0]))
    header = [name for names, _ in columns for name in names]
    write_table(file, header, [array.reshape(t.size, len(names)) for names, array in columns], progress)
