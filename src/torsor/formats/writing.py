"""Writes a model in the format that is asked for, or that the file's name implies."""

import os
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

import numpy as np

from torsor.errors import ArgumentError, ModelError, quoted, unknown_name
from torsor.files import file_name
from torsor.findings import Finding, Report
from torsor.formats.destination import Destination
from torsor.formats.losses import Losses
from torsor.formats.output import check_output, whole_bytes, whole_file
from torsor.formats.simplifying import has_own_place, on_world
from torsor.model import Model
from torsor.model.description import WORLD

# Each is a package whose `writer.document.text_of(model, folder)` gives the text, and a finding for each thing
# that the format could not say: a warning with the code "not-written" if the physics changes, and otherwise a note.
FORMATS = ("urdf", "sdf", "mjcf")
_SUFFIXES = {".urdf": "urdf", ".sdf": "sdf", ".world": "sdf", ".xml": "mjcf", ".mjcf": "mjcf"}


def write_model(
    model: Model,
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    strict: bool = False,
    inputs: Iterable[str] = (),
) -> Report:
    """What could not be written as it is. With `strict`, a warning is an error, and nothing is written."""
    file = file_name(path)
    writer = import_module(f"torsor.formats.{format_of(file, format)}.writer.document")
    sources = {part.file for part in (*model.links, *model.joints) if part.file}
    check_output(file, [*inputs, *sources, *model.mesh_files])
    folder = Destination(file)
    renamed = list[Finding]()
    if model.links[0].name == WORLD and has_own_place(model):  # Every format takes that name for the world itself.
        model = on_world(model, renamed)
    with np.errstate(all="ignore"):  # Absurd sizes are written as they are.
        text, findings = writer.text_of(model, folder)
    losses = Losses(format_of(file, format).upper())
    losses.note("groups of joints", (name for name, _ in model.groups))
    report = Report([*renamed, *findings, *losses.findings(), *folder.findings])
    if strict and (faults := [finding for finding in report if finding.severity != "info"]):
        raise ModelError("nothing was written, since it would not be the same robot:\n" + str(Report(faults)), file)
    with whole_file(file) as stream:
        for asset, data in folder.files.items():
            asset.parent.mkdir(exist_ok=True)
            with whole_bytes(str(asset)) as raw:
                raw.write(data)
        stream.write(text)
    return report


def format_of(file: str, format: str | None) -> str:
    if format is not None:
        if not isinstance(format, str) or format.lower() not in FORMATS:
            raise unknown_name("format", format, FORMATS)
        return format.lower()
    if (suffix := Path(file).suffix.lower()) not in _SUFFIXES:
        raise ArgumentError(
            f"{file} does not say its format. End it in one of {quoted(_SUFFIXES)}, or give the format."
        )
    return _SUFFIXES[suffix]
