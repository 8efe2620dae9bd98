"""Describes a robot in Python, part by part."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import real
from torsor.errors import ArgumentError
from torsor.geometry import Shape
from torsor.inertia import MassProperties
from torsor.model.actuators import Actuator, servo
from torsor.model.checks import crossed_limits
from torsor.model.coordinates import name_list
from torsor.model.description import WORLD, Model
from torsor.model.give import Give, Spring, with_give
from torsor.model.joints import Joint, Mimic
from torsor.model.loops import Coupling, Loop, checked_springs
from torsor.model.parts import UNLIMITED, Frame, Geometry, Link
from torsor.model.surfaces import PLAIN, SurfaceOptions
from torsor.model.tendons import Branch, Tendon
from torsor.records import read_only

Shapes: TypeAlias = Shape | Iterable[Shape | tuple[Shape, ArrayLike]]


def with_world(links: Sequence[Link], joints: Iterable[Joint]) -> tuple[Link, ...]:
    """The links, and a `world` if a joint hangs from one that was not declared."""
    if all(link.name != WORLD for link in links):
        for joint in joints:
            if joint.parent == WORLD:
                return (Link(WORLD, file=joint.file, line=joint.line), *links)
    return tuple(links)


def _give_of(joint: Joint, stiffness: ArrayLike, damping: ArrayLike) -> dict[str, Give]:
    """A joint's give by its name, if it has any."""
    try:
        k, d = checked_springs(stiffness, damping, "give_")
    except ArgumentError as error:
        raise joint.error(str(error)) from None
    if 6 in (np.size(stiffness), np.size(damping)):
        raise joint.error("its give is alike on all axes. Give one number, or [angular, linear].")
    angular, linear = Spring(k[0], d[0]), Spring(k[3], d[3])
    return {} if np.isinf(k).all() else {joint.name: Give(angular, linear, linear)}


class ModelBuilder:
    """Each method adds a part and returns the builder. Parts may come in any order."""

    def __init__(self, name: str = "robot") -> None:
        self._name = name
        self._links: list[Link] = []
        self._joints: list[Joint] = []
        self._gives: dict[str, Give] = {}
        self._frames: list[Frame] = []
        self._loops: list[Loop | Coupling] = []
        self._tendons: list[Tendon] = []
        self._actuators: list[Actuator] = []
        self._configurations: dict[str, dict[str, Any]] = {}

    def link(
        self,
        name: str,
        *,
        mass: float = 0.0,
        center_of_mass: ArrayLike = (0.0, 0.0, 0.0),
        inertia: ArrayLike | None = None,
        mass_properties: MassProperties | None = None,
        shapes: Shapes = (),
        **surface: Unpack[SurfaceOptions],
    ) -> Self:
        """Adds a rigid body.

        `inertia` is a (3, 3) matrix or three moments, about the centre of mass in the link's axes. `mass_properties`
        stands for all three numbers. `shapes` is a shape, or a list of shapes and of (shape, pose); they give no mass.
        They take the options of a surface, such as `friction`.
        """
        if mass_properties is not None:
            if not isinstance(mass_properties, MassProperties) or mass or np.any(center_of_mass) or inertia is not None:
                raise ArgumentError(f'link "{name}": give either a MassProperties, or a mass, centre and inertia.')
            mass = mass_properties.mass
            center_of_mass = mass_properties.center_of_mass
            inertia = mass_properties.inertia.matrix
        listed = shapes if isinstance(shapes, Iterable) else [shapes]
        items = (item if isinstance(item, tuple | list) and len(item) == 2 else (item, None) for item in listed)
        own = PLAIN.changed(surface)
        placed = tuple(Geometry(shape, pose, surface=own) for shape, pose in items)
        self._links.append(
            Link(name, mass=mass, center_of_mass=center_of_mass, inertia=inertia, visuals=placed, collisions=placed)
        )
        return self

    def joint(
        self,
        name: str,
        type: str,
        parent: str,
        child: str,
        *,
        pose: ArrayLike | None = None,
        axis: ArrayLike = (1.0, 0.0, 0.0),
        second_axis: ArrayLike = (0.0, 1.0, 0.0),
        pitch: float = 0.0,
        lower: ArrayLike = -math.inf,
        upper: ArrayLike = math.inf,
        velocity: ArrayLike = math.inf,
        effort: ArrayLike = math.inf,
        armature: ArrayLike = 0.0,
        damping: ArrayLike = 0.0,
        friction: ArrayLike = 0.0,
        load_friction: ArrayLike = 0.0,
        stiction: ArrayLike = 0.0,
        stribeck_velocity: ArrayLike = 0.0,
        stiffness: ArrayLike = 0.0,
        spring_reference: ArrayLike = 0.0,
        max_angle: float = math.inf,
        stop_stiffness: float = math.inf,
        stop_damping: float = 0.0,
        give_stiffness: ArrayLike = math.inf,
        give_damping: ArrayLike = 0.0,
        mimic: str | None = None,
        multiplier: float = 1.0,
        offset: float = 0.0,
    ) -> Self:
        """Joins two links. `pose` is the joint's frame in the parent, which is the child's frame at zero.

        `type` is revolute, continuous, prismatic, screw, universal, planar, ball, floating or fixed. `pitch` is a
        screw's, in metres a radian. With `mimic`, the position is `multiplier` times that joint's, plus `offset`.
        `max_angle` is how far a ball may turn from its zero. With a `stop_stiffness` its position limits give way.
        With a `give_stiffness` the directions that it forbids do, each as a new passive coordinate. That and
        `give_damping` are one number, or [angular, linear]. Dry friction grows by `load_friction` times the load, and
        by `stiction` at speeds below about `stribeck_velocity`.

        A limit or a parameter is one number, or one for each velocity. A ball's spring has one stiffness, and its
        reference is a rotation vector.
        """
        if mimic is None and (multiplier != 1 or offset != 0):
            raise ArgumentError(f'joint "{name}": multiplier and offset need a joint to mimic.')
        if not isinstance(parent, str):
            raise ArgumentError(f'joint "{name}": its parent must be the name of a link, or "{WORLD}".')
        joint = Joint(
            name,
            type,
            parent,
            child,
            pose=pose,
            axis=axis,
            second_axis=second_axis,
            pitch=pitch,
            lower=lower,
            upper=upper,
            velocity=velocity,
            effort=effort,
            armature=armature,
            damping=damping,
            friction=friction,
            load_friction=load_friction,
            stiction=stiction,
            stribeck_velocity=stribeck_velocity,
            stiffness=stiffness,
            spring_reference=spring_reference,
            max_angle=max_angle,
            stop_stiffness=stop_stiffness,
            stop_damping=stop_damping,
            mimic=None if mimic is None else Mimic(mimic, multiplier, offset),
        )
        if (fault := crossed_limits(joint)) is not None:
            raise joint.error(fault)
        self._gives |= _give_of(joint, give_stiffness, give_damping)
        self._joints.append(joint)
        return self

    def frame(self, name: str, link: str, *, pose: ArrayLike | None = None) -> Self:
        """Names a pose in a link."""
        self._frames.append(Frame(name, link, pose))
        return self

    def loop(
        self,
        name: str,
        type: str,
        first: str,
        second: str = WORLD,
        *,
        pose: ArrayLike | None = None,
        second_pose: ArrayLike | None = None,
        axis: ArrayLike = (1.0, 0.0, 0.0),
        active: bool = True,
        stiffness: ArrayLike = math.inf,
        damping: ArrayLike = 0.0,
    ) -> Self:
        """Closes a loop: holds the frame at `pose` in one link to the frame at `second_pose` in another, or the world.

        `type` is point, hinge or weld. A hinge's `axis` is the same in both frames. Without `second_pose`, the second
        frame is where the first is at neutral. In a simulation, one that is not `active` can be switched on, and one
        with a `stiffness` gives way.
        """
        options: dict[str, Any] = {"axis": axis, "active": active, "stiffness": stiffness, "damping": damping}
        self._loops.append(Loop(name, type, first, second, pose=pose, second_pose=second_pose, **options))
        return self

    def coupling(
        self,
        name: str,
        first: str,
        second: str | None = None,
        *,
        multiplier: float = 1.0,
        offset: float = 0.0,
        active: bool = True,
    ) -> Self:
        """Holds the joint `first` at `multiplier` times the joint `second`, plus `offset`. Both keep a coordinate."""
        self._loops.append(Coupling(name, first, second, multiplier=multiplier, offset=offset, active=bool(active)))
        return self

    def tendon(
        self,
        name: str,
        through: Sequence[str] | Mapping[Any, float],
        *,
        stiffness: float = 0.0,
        damping: float = 0.0,
        rest_length: ArrayLike | None = None,
        length_range: ArrayLike = UNLIMITED,
        friction: float = 0.0,
        armature: float = 0.0,
        active: bool = True,
    ) -> Self:
        """Adds a string through a list of frames, or the sum of `{joint: gear, (frame, frame, ...): factor}`.

        A spring needs a `rest_length`, or two between which it is slack. Stops keep it within `length_range`.
        If its ends are equal, a simulation can switch it, and it holds at the start if it is `active`.
        """
        if np.any(stiffness) and rest_length is None:
            raise ArgumentError(f'tendon "{name}": give the rest_length of its spring.')
        terms = through if isinstance(through, Mapping) else {name_list(through, "frame"): 1.0}
        if not terms:
            raise ArgumentError(f'tendon "{name}": give the frames or the joints that it runs through.')
        gears = {key: gear for key, gear in terms.items() if isinstance(key, str)}
        branches = tuple(Branch(name_list(key, "frame"), k) for key, k in terms.items() if not isinstance(key, str))
        forces: dict[str, Any] = {"stiffness": stiffness, "rest_length": 0.0 if rest_length is None else rest_length}
        forces |= {"damping": damping, "friction": friction, "length_range": length_range, "active": active}
        self._tendons.append(Tendon(name, gears, branches, armature=armature, **forces))
        return self

    def actuator(
        self,
        name: str,
        gears: str | Mapping[str, ArrayLike] | None = None,
        *,
        tendon: str | None = None,
        frame: str | None = None,
        reference: str | None = None,
        adhesion: str | None = None,
        gear: ArrayLike | None = None,
        kp: float | None = None,
        kd: float | None = None,
        gain: float = 1.0,
        bias: ArrayLike = (0.0, 0.0, 0.0),
        control_range: ArrayLike = UNLIMITED,
        force_range: ArrayLike = UNLIMITED,
        lag: float = 0.0,
        integrates: bool = False,
        activation_range: ArrayLike = UNLIMITED,
        delay: float = 0.0,
    ) -> Self:
        """Drives a joint, or the length Σ gear·q of `{joint: gear}`. As it is, it is a motor: its control is its force.

        In place of joints it may pull a `tendon`, put the wrench `gear` on a `frame`, or give a link `adhesion`.
        With `kp`, and perhaps `kd`, the control is a length to reach. With `kd` alone, it is a rate. In their place,
        `gain` and `bias` give the force gain·control + bias[0] + bias[1]·length + bias[2]·rate. The control may first
        have a `delay`, and then a first-order `lag`, both in seconds, or the actuator `integrates` it.
        """
        if kp is not None or kd is not None:
            if np.any(gain != 1) or np.any(bias):
                raise ArgumentError(f'actuator "{name}": give either kp and kd, or a gain and bias.')
            gain, bias = servo(kp, kd)
        actuator = Actuator(
            name,
            {} if gears is None else {gears: 1.0} if isinstance(gears, str) else gears,
            tendon=tendon,
            frame=frame,
            reference=reference,
            adhesion=adhesion,
            gear=gear,
            gain=gain,
            bias=bias,
            control_range=control_range,
            force_range=force_range,
            lag=lag,
            integrates=integrates,
            activation_range=activation_range,
            delay=delay,
        )
        if not (actuator.gears or tendon or frame or adhesion):
            raise actuator.error('give the joints that it drives, as {"elbow": 1.0}, a tendon, a frame or adhesion.')
        self._actuators.append(actuator)
        return self

    def configuration(self, name: str, positions: Mapping[str, ArrayLike]) -> Self:
        """Names a pose of the robot. Joints that are left out are at neutral."""
        if not isinstance(positions, Mapping):
            raise ArgumentError(f'configuration "{name}": give the positions by joint, as {{"elbow": 0.5}}.')
        self._configurations[name] = {joint: read_only(real(value, joint)) for joint, value in positions.items()}
        return self

    def _model(self) -> Model:
        model = Model(
            self._name,
            with_world(self._links, self._joints),
            tuple(self._joints),
            frames=tuple(self._frames),
            loops=tuple(self._loops),
            tendons=tuple(self._tendons),
            actuators=tuple(self._actuators),
            configurations=tuple(self._configurations.items()),
        )
        return with_give(model, self._gives)
