"""What a robot tells of itself: its names, sizes, limits and parameters."""

import math
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from torsor.arguments import Array
from torsor.compiler.trace import is_traced
from torsor.findings import Report
from torsor.model import Coupling, Loop, Model, checks, groups
from torsor.model.parameters import Parameters
from torsor.records import read_only
from torsor.robot.kernels import Kernels
from torsor.robot.results import Limits

Names: TypeAlias = str | Iterable[str]


class RobotDescription:
    """The part of a `Robot` that reads its model. The classes of its queries build on this."""

    __slots__ = ("__weakref__", "_by_frame", "_kernels", "_limits", "_model", "_parameters", "_report")

    def __init__(self, model: Model) -> None:
        self._model = model
        self._kernels = Kernels(model)
        self._by_frame = self._kernels.by_frame
        self._limits: Limits | None = None
        self._parameters: Parameters | None = None
        self._report: Report | None = None

    @property
    def model(self) -> Model:
        """The immutable description: `.links`, `.joints` and `.frames`, from the root down.

        It also has `.loops` and `.actuators`. All have the fields that a `RobotBuilder` takes. Each of a link's
        `.visuals` and `.collisions` has a `.shape`, a `.pose` and a `.color`.
        """
        return self._model

    @property
    def name(self) -> str:
        """The name that its file or its builder gave it."""
        return self._model.name

    @property
    def report(self) -> Report:
        """The findings: what loading ignored, defaulted or mended, and what is doubtful in the robot now."""
        if self._report is None:
            self._report = checks.report(self._model)
        return self._report

    @property
    def nq(self) -> int:
        """The length of a position `q`."""
        return self._model.coordinates.nq

    @property
    def nv(self) -> int:
        """The length of `v`, `a` and `tau`. Loops leave fewer `degrees_of_freedom`."""
        return self._model.coordinates.nv

    @property
    def mass(self) -> float:
        """The mass of all the links, welded ones too, in kg."""
        masses = [link.mass for link in self._model.links]
        return sum(masses) if is_traced(masses) else math.fsum(masses)

    @property
    def gravity(self) -> Array:
        """(3,), in m/s² in the world's axes."""
        return read_only(self._model.gravity)

    @property
    def floating(self) -> bool:
        """Whether the base is free. If so, `q[:7]` and `v[:6]` are the base's."""
        return self._model.floating_joint is not None

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The joints that have coordinates, in the order of those."""
        return tuple(self._model.coordinates.joints)

    @property
    def groups(self) -> Mapping[str, tuple[str, ...]]:
        """The named groups of joints, from `with_groups`. A group's name serves wherever `joints=` does."""
        return MappingProxyType(dict(self._model.groups))

    @property
    def link_names(self) -> tuple[str, ...]:
        """The links' names, from the root down, depth first."""
        return tuple(link.name for link in self._model.links)

    @property
    def frame_names(self) -> tuple[str, ...]:
        """Every link, and then any other named frames."""
        return self._model.frame_names

    @property
    def actuated(self) -> tuple[str, ...]:
        """The joints that the file says are driven; else those of its actuators; else all but floating ones."""
        return self._model.actuated_joints

    @property
    def actuator_names(self) -> tuple[str, ...]:
        """The model's own actuators, in the order of their controls."""
        return tuple(actuator.name for actuator in self._model.actuators)

    @property
    def loops(self) -> tuple[Loop | Coupling, ...]:
        """What closes the tree, each with a `.name`, a `.type`, and the `.first` and `.second` link or joint."""
        return self._model.loops

    @property
    def limits(self) -> Limits:
        """The joints' limits: `lower` and `upper`, (nq,), and `velocity` and `effort`, (nv,).

        Where there is no limit, they are infinite.
        """
        if self._limits is None:
            self._limits = Limits(*self._model.coordinates.limits())
        return Limits(*map(read_only, self._limits))

    @property
    def parameters(self) -> Mapping[str, Any]:
        """The numbers that `replace` can change, by names such as "knee.armature" and "thigh.mass"."""
        if self._parameters is None:
            self._parameters = Parameters(self._model)
        return self._parameters

    @property
    def configurations(self) -> Mapping[str, Array]:
        """The robot's named poses, each a `q`."""
        model = self._model
        return MappingProxyType(
            {name: read_only(model.coordinates.configuration(p)) for name, p in model.configurations}
        )

    @property
    def controls(self) -> Mapping[str, Array]:
        """The `control` that goes with each named pose that has one, as a keyframe's `ctrl`."""
        names = self.actuator_names
        return MappingProxyType({k: read_only([own.get(a, 0.0) for a in names]) for k, own in self._model.controls})

    def neutral(self) -> Array:
        """(nq,): the `q` in which the file is drawn. It may be outside the limits."""
        return self._model.coordinates.neutral()

    def q_slice(self, joint: str) -> slice:
        """The slice of `q` that has a joint's numbers."""
        return self._model.coordinates.place(joint).q

    def v_slice(self, joint: str) -> slice:
        """The slice of `v`, `a` and `tau` that has a joint's numbers."""
        return self._model.coordinates.place(joint).v

    def q_index(self, names: str | Iterable[str]) -> Array:
        """The indices in `q` of the numbers of these joints or groups, in the order asked."""
        return _indices(map(self.q_slice, groups.joints_named(self._model, names)))

    def v_index(self, names: str | Iterable[str]) -> Array:
        """The indices in `v` of the numbers of these joints or groups, in the order asked."""
        return _indices(map(self.v_slice, groups.joints_named(self._model, names)))


def _indices(slices: Iterable[slice]) -> Array:
    return np.array([index for part in slices for index in range(part.start, part.stop)], np.intp)
