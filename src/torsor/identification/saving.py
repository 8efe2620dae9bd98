"""Writes a fitted robot: into a copy of its URDF file where it has one, so that all else there stays."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from torsor.errors import ModelError, quoted
from torsor.findings import Finding
from torsor.formats.urdf.writer.patching import write_repaired
from torsor.formats.writing import format_of, write_model
from torsor.identification.results import Identification, held_out_of, regression_of
from torsor.identification.samples import rms
from torsor.identification.torques import tendon_torques, with_values
from torsor.inertia import MassProperties
from torsor.model.audit import Repair
from torsor.model.joints import FRICTION_LAW
from torsor.robot import Robot

_MATTERS = 0.005  # Of a joint's torque.


def write_fit(fit: Identification, robot: Robot, source: str, out: str, payload: str | None) -> list[Finding]:
    """Writes a fitted robot.

    `robot` is as the file `source` has it, before any joint was locked. Gives what `out` could not hold.
    """
    robot = robot if payload is None else robot.attach(MassProperties(1.0), payload)
    values = fit.parameters
    coupled = {t.name: t for t in fit.robot.model.tendons if t.name in regression_of(fit).motors}
    tendons = {tendon.name: tendon for tendon in robot.model.tendons} | coupled
    model = dataclasses.replace(with_values(robot, values).model, tendons=tuple(tendons.values()))
    if format_of(out, None) == "urdf":
        links = [link for link in model.links if f"{link.name}.mass" in values]
        repairs = {link.name: Repair(link.mass, link.center_of_mass, link.inertia, "fitted") for link in links}
        dynamics = {
            name: {
                key: getattr(joint, key)[:1].tolist()
                for key in ("damping", "friction", *FRICTION_LAW)
                if f"{name}.{key}" in values
            }
            for name, joint in model.coordinates.joints.items()
        }
        welds = [joint for joint in model.joints if joint.child == regression_of(fit).payload]
        with contextlib.suppress(ModelError):  # It is not a plain URDF.
            write_repaired(source, out, repairs, dynamics=dynamics, welds=welds)
            return [*_lost(fit, out, ("armature", "coupled motor", "offset")), *mesh_paths(fit.robot, source, out)]
    return [*write_model(model, out, inputs=[source]), *_lost(fit, out, ("offset",))]


def _lost(fit: Identification, out: str, terms: tuple[str, ...]) -> Iterator[Finding]:
    log = held_out_of(fit).log
    coordinates = fit.robot.model.coordinates
    armature = np.concatenate([joint.armature for joint in coordinates.joints.values()])
    sizes = {"armature": armature * rms(log.a), "offset": np.abs(fit.offsets)}
    sizes["coupled motor"] = rms(tendon_torques(fit.robot, log.v, log.a))
    torque = rms(log.tau)
    advice = {"armature": "Write MJCF (.xml) to keep it.", "offset": "Subtract it from what the sensors read."}
    advice["coupled motor"] = advice["armature"]
    for term in terms:
        shares = sizes[term] / np.where(torque > 0, torque, np.inf)
        if (shares > _MATTERS).any():
            names = quoted(np.array(coordinates.labels(velocities=True), object)[shares > _MATTERS])
            message = f"it has no place for the {term} of {names}, which is up to {shares.max():.1%} of the torque."
            yield Finding("warning", "not-written", f"{message} {advice[term]}", None, out)


def mesh_paths(robot: Robot, source: str, out: str) -> Iterator[Finding]:
    if robot.model.mesh_files and Path(out).absolute().parent != Path(source).absolute().parent:
        message = "its mesh paths are as they were, so it may need to stand beside the original."
        yield Finding("info", "mesh-paths", message, None, out)
