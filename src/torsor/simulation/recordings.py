"""What a simulation did, and its files."""

import os
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np

from torsor.errors import ArgumentError, ModelError, unknown_name
from torsor.files import file_name
from torsor.formats.output import check_output
from torsor.formats.tables.writing import write_table
from torsor.model.scene import SEPARATOR, Body, Scene
from torsor.simulation.archives import read_archive, write_archive
from torsor.tracing import Array

VERSION = 1
_PREFIXES = ("q", "v", "tau", "sensors")  # The kinds of column in a table.


class Track(NamedTuple):
    """One robot's or body's rows. `applied_torque` is that of the step before each."""

    q: Array
    v: Array
    applied_torque: Array


class Recording:
    """`t` has a row's time, `recording[name]` a `Track`, and `sensors[name]` readings.

    The first row is the start. In a batch, each array has the worlds' axis before that of the rows.
    """

    def __init__(
        self, t: Array, tracks: dict[str, Track], sensors: dict[str, Array], labels: dict[str, Any], scene: Scene
    ) -> None:
        self.t, self._tracks, self._sensors, self._labels, self._scene = t, tracks, sensors, labels, scene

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
        return tuple(self._tracks)

    @property
    def sensors(self) -> Mapping[str, Array]:
        return MappingProxyType(self._sensors)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As .npz, which has the shapes too and which `load` reads, or as a .csv table with a column a number."""
        save(self, file_name(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        from torsor.model.packing import unpacked

        labels, arrays = read_archive(path, "recording", VERSION)
        try:
            tracks = {
                name: Track(*(arrays[f"{field}{k}"] for field in Track._fields))
                for k, name in enumerate(labels["things"])
            }
            sensors = {name: arrays[f"sensor{k}"] for k, name in enumerate(labels["sensors"])}
            recording = cls(arrays["t"], tracks, sensors, labels, unpacked(labels.pop("scene"), arrays))
            if recording._fits():
                return recording
        except (LookupError, TypeError, ValueError, AttributeError):
            pass
        raise ModelError("the recording is damaged: its parts are missing, or do not fit together.", file_name(path))

    def _fits(self) -> bool:
        sizes = {thing.name: 7 if isinstance(thing, Body) else len(thing.q) for thing in self._scene.things}
        return (
            self.t.ndim in (1, 2)
            and self.t.size > 0
            and all(a.shape == (*self.t.shape, len(names)) for names, a in self._columns())
            and all(track.q.shape[-1] == sizes[name] for name, track in self._tracks.items())
        )

    def _columns(self, kinds: Container[str] = _PREFIXES) -> Iterator[tuple[list[str], Array]]:
        """With one thing, its columns are named as `read_log` reads them."""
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


def check_suffix(file: str) -> bool:
    """Whether it is to be an archive rather than a table. A pipe or a device gets a table."""
    suffix = Path(file).suffix.lower()
    if suffix not in (".npz", ".csv", ".txt", ""):
        raise ArgumentError(f'A recording is saved as .npz or .csv, not as "{suffix}".')
    return suffix == ".npz"


def save(recording: Recording, file: str, progress: Callable[[float], None] = lambda _: None, **more: Array) -> None:
    """`more` are further columns for a table."""
    t = recording.t
    if check_suffix(file):
        from torsor.model.baking import baked  # Only this has a use for reading meshes.
        from torsor.model.packing import packed

        check_output(file, ())
        scene, shapes = packed(baked(recording._scene))
        arrays = {
            f"{field}{k}": a
            for k, track in enumerate(recording._tracks.values())
            for field, a in track._asdict().items()
        }
        arrays |= {f"sensor{k}": array for k, array in enumerate(recording._sensors.values())}
        write_archive(file, "recording", VERSION, recording._labels | {"scene": scene}, {"t": t, **arrays, **shapes})
        return
    check_output(file, ())
    first = [(["time"], t.round(15)), *recording._columns(_PREFIXES[:2])]
    columns = [*first, *(([name], array) for name, array in more.items()), *recording._columns(_PREFIXES[2:])]
    if t.ndim == 2:
        columns.insert(0, (["world"], np.indices(t.shape)[0]))
    header = [name for names, _ in columns for name in names]
    write_table(file, header, [array.reshape(t.size, len(names)) for names, array in columns], progress)
