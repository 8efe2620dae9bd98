"""Writes tendons and actuators as MJCF."""

from typing import Any

import numpy as np

from torsor.dynamics.transmissions import transmission
from torsor.dynamics.tree import build_tree
from torsor.formats.losses import Losses
from torsor.formats.mjcf.writer.bodies import span
from torsor.formats.mjcf.writer.sites import Sites
from torsor.formats.xml.writer import Node
from torsor.model import Actuator, Model, Tendon
from torsor.model.tendons import Branch
from torsor.names import Names

_SHORTEST_STEP = 1e-4  # In seconds. A delay's history is long enough for any step down to this.


class MotorWriter:
    """`tendons` and `actuators` are the file's sections. `written` has the tendons that are there under their names."""

    def __init__(self, model: Model, sites: Sites, equalities: Node, losses: Losses) -> None:
        self._model = model
        self._sites = sites
        self._losses = losses
        self._names = Names(tendon.name for tendon in model.tendons)
        self._held = Names(str(node.attributes["name"]) for node in equalities.children)
        self.tendons, self.actuators = Node("tendon"), Node("actuator")
        self.written = {tendon.name: tendon for tendon in model.tendons if self._add_tendon(tendon, equalities)}
        actuators = model.actuators
        if not actuators and model.actuated is not None:  # A joint that is only said to be driven gets a motor.
            driven = [model.coordinates.joints[name] for name in model.actuated_joints]
            actuators = tuple(Actuator(joint.name, {joint.name: 1.0}) for joint in driven if joint.nq == 1)
            losses.note("motor for a joint of several axes", (joint.name for joint in driven if joint.nq > 1))
        for actuator in actuators:
            self._add_actuator(actuator)

    def _add_tendon(self, tendon: Tendon, equalities: Node) -> bool:
        """Says whether it is one tendon in the file. One that is held at a length may be two, and an equality."""
        ahead = [branch for branch in tendon.branches if branch.factor > 0]
        back = [Branch(frames, -factor) for frames, factor in tendon.branches if factor < 0]
        sides = [(part, sign) for part, sign in ((ahead, 1.0), (dict(tendon.gears), 1.0), (back, -1.0)) if part]
        shortest, longest = tendon.length_range - tendon.offset
        is_whole = [sign for _, sign in sides] == [1.0]
        is_held = shortest == longest and len(sides) in (1, 2)
        if not is_whole and (not is_held or tendon.stiffness or tendon.damping or tendon.friction):
            self._losses.warn("tendon but a sum over joints, or over strings", [tendon.name] * tendon.has_force)
        nodes = [
            self._add_route(tendon.name if is_whole else self._names.new(f"{tendon.name}_side"), part)
            for part, _ in (sides if is_whole or is_held else ())
        ]
        if is_whole:
            nodes[0].attributes |= {
                "range": None if is_held else span(shortest, longest),
                "damping": tendon.damping or None,
                "frictionloss": tendon.friction or None,
                "armature": tendon.armature or None,
            }
            if tendon.stiffness:
                nodes[0].attributes |= {
                    "stiffness": tendon.stiffness,
                    "springlength": tendon.rest_length - tendon.offset,
                }
        if is_held:  # MJCF counts each length from where it is drawn.
            drawn = transmission(self._model, build_tree(self._model), tendon, self._model.coordinates.neutral()).length
            terms = (sides[0][1] * (tendon.length_range[0] - drawn), -sides[0][1] * sides[-1][1], 0, 0, 0)
            names = {f"tendon{k}": node.attributes["name"] for k, node in enumerate(nodes, start=1)}
            equalities.add(
                "tendon",
                name=self._held.new(tendon.name),
                polycoef=terms,
                active=None if tendon.active else False,
                **names,
            )
        return is_whole

    def _add_route(self, name: str, route: Any) -> Node:
        """Adds a fixed tendon for `{joint: gear}`, or a spatial one for a list of branches."""
        node = self.tendons.add("fixed" if isinstance(route, dict) else "spatial", name=name)
        for joint, gear in route.items() if isinstance(route, dict) else ():
            node.add("joint", joint=joint, coef=gear)
        for frames, factor in () if isinstance(route, dict) else route:
            if node.children or factor != 1:
                node.add("pulley", divisor=1 / factor)
            for frame in frames:
                node.add("site", site=self._sites.at(frame, None, f"{frame}_site"))
        return node

    def _add_actuator(self, actuator: Actuator) -> None:
        target = self._target(actuator)
        if actuator.tendon in self.written:
            actuator = actuator.shortened(actuator.gear * self.written[actuator.tendon].offset)
        dynamics = "integrator" if actuator.integrates else "filterexact" if actuator.lag else None
        has_slopes = actuator.gain_slopes.any()
        is_motor = actuator.gain == 1 and not (actuator.bias.any() or has_slopes or dynamics or actuator.adhesion)
        node = self.actuators.add("motor" if is_motor else "general", name=actuator.name, **target)
        if not is_motor:
            node.attributes |= {
                "gaintype": "affine" if has_slopes else None,
                "gainprm": [actuator.gain, *actuator.gain_slopes] if has_slopes else actuator.gain,
                "biastype": "affine",
                "biasprm": actuator.bias,
                "dyntype": dynamics,
                "dynprm": actuator.lag or None,
                "actrange": span(*actuator.activation_range),
            }
        node.attributes |= {"ctrlrange": span(*actuator.control_range), "forcerange": span(*actuator.force_range)}
        node.attributes |= delayed(actuator.delay, self._model.dt)

    def _target(self, actuator: Actuator) -> dict[str, Any]:
        """What it acts on. One that can act on nothing in the file keeps its place among the controls."""
        if len(actuator.gears) == 1:
            ((joint, gear),) = actuator.gears.items()
            return {"joint": joint, "gear": None if np.array_equal(gear, 1) else gear}
        if actuator.gears and not any(map(np.ndim, actuator.gears.values())):
            return {"tendon": self._add_route(self._names.new(actuator.name), dict(actuator.gears)).attributes["name"]}
        if actuator.tendon in self.written:
            return {"tendon": actuator.tendon, "gear": actuator.gear}
        if actuator.adhesion:
            return {"body": actuator.adhesion}
        if actuator.frame:
            site, *reference = (self._sites.at(frame, None, f"{frame}_site") for frame in actuator.frames)
            return {"site": site, "refsite": next(iter(reference), None), "gear": np.roll(actuator.gear, 3)}
        self._losses.warn(
            "actuator on such a tendon, or on a ball and other joints", [actuator.name], "it does nothing"
        )
        return {"site": self._sites.at(self._model.links[-1].name, None, f"{actuator.name}_site"), "gear": 0}


def delayed(delay: float, dt: float | None) -> dict[str, Any]:
    """The attributes of an actuator's or a sensor's delay, which needs a history of so many samples."""
    return {"delay": delay, "nsample": int(min(delay / (dt or _SHORTEST_STEP), 2**20)) + 2} if delay else {}
