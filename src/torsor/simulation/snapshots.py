"""Snapshots: all that a simulation's next steps follow from, and its file."""

import copy
import operator
import os
from typing import Any, Self

import numpy as np

from torsor.arguments import Array, fixed, positive, whole_number
from torsor.errors import ArgumentError, ModelError
from torsor.files import file_name
from torsor.simulation.build.height_fields import SUFFIX
from torsor.simulation.build.layout import Layout
from torsor.simulation.controllers import Controllers
from torsor.simulation.recording.archives import read_archive, write_archive
from torsor.simulation.runner import Runner
from torsor.simulation.snapshot_arrays import (
    MOST_COUNTED,
    fields_of,
    stored_arrays,
)
from torsor.simulation.state_queries import kept_contacts

VERSION = 3
_FIRST_IN = {3: "activations", 2: "settings.strength", 1: "settings.kp"}  # An array that each version added.


class Snapshot:
    """A simulation's state, commands, parameters, warm starts and random streams. It pickles, and has its own file.

    It has no scene and no functions: restore it into a simulation of the same world, with the same controllers.
    """

    def __init__(self, header: dict[str, Any], arrays: dict[str, Array], memories: dict[str, Any]) -> None:
        self._header: dict[str, Any] = {"seeds": {}} | header
        self._arrays = arrays
        self._version = max(version for version, name in _FIRST_IN.items() if name in arrays)
        self._memories = memories
        self._prepared: Any = None  # What `restoring` made of it for the last simulation.

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._header, self._arrays, self._memories)

    def __repr__(self) -> str:
        return f"<Snapshot at {self._header['steps'] * self._header['scene']['dt']:g} s>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the snapshot as .npz. The states of Python controllers must be `None`, numbers or arrays."""
        memories = {
            name: np.asarray(value)
            for name, value in self._memories.items()
            if isinstance(value, np.ndarray | np.number | int | float)
        }
        for name, value in self._memories.items():
            if value is not None and (name not in memories or memories[name].dtype.kind not in "biuf"):
                raise ArgumentError(
                    f'The state of the controller of "{name}" is not an array of numbers. Pickle the snapshot instead.'
                )
        arrays = self._arrays | {f"controller{k}": value for k, value in enumerate(memories.values())}
        header = self._header | {"controllers": list(self._memories), "with_state": list(memories)}
        write_archive(path, "snapshot", self._version, header, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads the .npz file that `save` wrote."""
        header, arrays = read_archive(path, "snapshot", VERSION)
        try:
            stored = {name: arrays.pop(f"controller{k}")[()] for k, name in enumerate(header.pop("with_state"))}
            memories = dict.fromkeys(header.pop("controllers")) | stored
            return cls(_checked_header(header), arrays, memories)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise ModelError("the snapshot is damaged: a part is missing or misshapen.", file_name(path)) from None


def _checked_header(header: dict[str, Any]) -> dict[str, Any]:
    """Raises a `KeyError`, `TypeError` or `ValueError` for what `take` would not give."""
    scene, steps = header["scene"], header["steps"]
    varied = list(header["varied"])
    scene |= {"dt": positive(scene["dt"], "dt"), "size": float(fixed(scene.get("size", 0.0), "size", ()))}
    if type(steps) is not int or not 0 <= steps < MOST_COUNTED:
        raise ValueError
    failures = [(operator.index(world), str(message)) for world, message in header["failures"]]
    seeds = {str(name): whole_number(seed, "seed", 0) for name, seed in header.get("seeds", {}).items()}
    return {"scene": scene, "steps": steps, "varied": varied, "failures": failures, "seeds": seeds}


def take(runner: Runner, controllers: Controllers) -> Snapshot:
    states = runner.states
    kept = kept_contacts(states)
    arrays = {name: array.copy() for name, array in stored_arrays(states)}
    arrays |= fields_of("contacts", np.concatenate(kept))
    arrays["contact_counts"], arrays["identities"] = np.array(
        [(len(k), s["identities"]) for k, s in zip(kept, states.spaces, strict=True)], np.int64
    ).T.copy()
    arrays |= {link + SUFFIX: field.heights for link, field in states.layout.fields.changed.items()}
    varied = [entity.name for entity in states.layout.movers if entity.is_varied and not entity.is_body]
    header = {
        "scene": outline_of(states.layout),
        "steps": runner.steps,
        "varied": varied,
        "failures": sorted(runner.failures.items()),
        "seeds": dict(runner.seeds),
    }
    return Snapshot(header, arrays, copy.deepcopy(controllers.memories))


def outline_of(layout: Layout) -> dict[str, Any]:
    """What a snapshot keeps of its scene, to tell whether another simulation is of the same."""
    things = [[entity.name, entity.nq, entity.nv] for entity in layout.entities.values()]
    return {
        "size": layout.size,
        "dt": layout.dt,
        "things": things,
        "shapes": len(layout.arrangement.links),
        "sensors": list(layout.sensors),
    }
