"""The fingerprints that a sweep's folder of version 1 has: of every field that each of Torsor's records then had."""

import dataclasses
from typing import Any

import numpy as np

from torsor.learning.fingerprints import Fingerprints, field_defaults
from torsor.model import Actuator, Model
from torsor.model.parts import UNLIMITED
from torsor.model.scene import Body, PlacedRobot, Scene

_ADDED = {  # A record that has one of these at another value than its default was not in such a sweep.
    "Actuator": "tendon frame reference adhesion gear gain_slopes lag integrates activation_range delay",
    "Coupling": "active",
    "Joint": "max_angle stop_stiffness stop_damping load_friction stiction stribeck_velocity",
    "Loop": "active stiffness damping",
    "Model": "idle_loops tendons",
    "Scene": "loops fluid",
    "Sensor": "cutoff reference zone own other data count reduce points directions exclude is_reaction active",
    "Surface": "friction_direction cross_friction friction_frame surface_velocity surface_spin",
}
_DERIVED = {  # These were added too, but a reader or the record itself fills them in.
    "Body": "principal_axes",
    "Geometry": "is_hull",
    "Joint": "stated_effort",
    "Link": "principal_axes is_mocap",
    "Model": "controls groups dt fluid cameras",
    "PlacedRobot": "adherents",
    "Scene": "cameras",
    "Sensor": "reference_pose min_distance",
    "Surface": "priority condim latent_friction mixing label partners",
}


class FirstFingerprints(Fingerprints):
    """`is_exact` is false once it has met something whose hash may differ although the user changed nothing.

    That is a model or a scene, since a file may now be read otherwise, or any of Torsor's code or working objects.
    """

    is_exact = True

    def _of_torsors(self, value: Any) -> Any:
        defaults = field_defaults(value)
        if defaults is None or isinstance(value, Model | Scene):
            self.is_exact = False
        if defaults is None:
            return None
        kind = type(value).__name__
        names = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else defaults
        fields = {name: self._field(value, name) for name in names if name not in _DERIVED.get(kind, "").split()}
        for name in _ADDED.get(kind, "").split():
            if _is_default(fields[name], defaults[name]):
                del fields[name]
        if isinstance(value, Actuator):
            fields["length_range"] = np.array(UNLIMITED)
        if isinstance(value, Body | PlacedRobot):
            fields["decompose"] = bool(value.decompose)
        hashes = list(map(self, fields.values()))
        return hashes if isinstance(value, tuple) else (kind, hashes)


def _is_default(value: Any, default: Any) -> bool:
    return bool(np.all(value == default))
