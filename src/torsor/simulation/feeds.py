"""The rows of commands that the compiled loop takes during a rollout."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from torsor.arguments import Array, Shape, real
from torsor.compiler import Vec
from torsor.compiler.lang.memory import span, table
from torsor.errors import ArgumentError, unknown_name
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.tree_kernels import padded, triples_for
from torsor.simulation.commands import COMMANDS, checked_command
from torsor.simulation.engine import run_loop
from torsor.simulation.runner import Runner


class Feeds:
    """A rollout's controls, checked: `{"robot.torque": rows}`, and likewise for the other commands."""

    def __init__(self, runner: Runner, controls: Mapping[str, Any], batch: Shape) -> None:
        entities = {entity.name: entity for entity in runner.states.layout.movers if entity.tree_kernels.is_driven}
        if not isinstance(controls, Mapping):
            raise ArgumentError(f'Say what the controls are, as {{"{next(iter(entities), "robot")}.torque": rows}}.')
        self._arrays, entries = list[Array](), list[Any]()
        lengths = dict[str, int]()
        self.shapes = dict[str, Shape]()  # As they were given.
        self.aimed = list[EntityLayout]()
        for key, value in controls.items():
            name, _, kind = key.rpartition(".") if isinstance(key, str) else ("", "", "")
            if name not in entities or kind not in COMMANDS:
                raise unknown_name("command", key, [f"{name}.{kind}" for name in entities for kind in COMMANDS])
            entity = entities[name]
            rows = real(value, key)
            place = entity.command(kind)
            m = entity.spans["mechanism"].start
            width = place.stop - place.start
            if width and (rows.ndim < 2 or rows.shape[:-2] not in ((), batch) or rows.shape[-1] != width):
                wanted = f"(rows, {width})" + (f" or ({batch[0]}, rows, {width})" if batch else "")
                raise ArgumentError(f"{key} must have shape {wanted}, not {rows.shape}.")
            self.shapes[key] = rows.shape
            rows = padded(checked_command(entity, kind, rows, rows), 3 * triples_for(width))
            self._arrays.append(rows := np.ascontiguousarray(rows))
            lengths[key], stride = rows.shape[-2], rows[0].size // 3 if rows.ndim == 3 else 0
            entries.append((span(rows, Vec), stride, triples_for(width), place.start // 3, m))
            self.aimed += [entity] * (kind == "target")
        if len(set(lengths.values())) > 1:
            raise ArgumentError(f"The controls must have equally many rows, but have {lengths}.")
        self.length = next(iter(lengths.values()), None)
        self.entries = table(run_loop.Feed, entries)
