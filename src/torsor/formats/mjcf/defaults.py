"""Gives each element the attributes of its default class, and writes each actuator as a <general>."""

import math

from torsor.formats.mjcf.compiler import ORIENTATIONS
from torsor.formats.mjcf.values import named, some
from torsor.formats.xml.parser import Element, split_numbers
from torsor.formats.xml.writer import exact
from torsor.limits import MAX_MJCF_ATTRIBUTES

Attributes = dict[str, str]
Class = dict[str, Attributes]  # By the kind of element, and for the gains of a shortcut, by its tag.

_KINDS = ("mesh", "material", "joint", "geom", "site", "camera", "pair", "equality", "tendon")
_ACTUATORS = (
    *("general", "motor", "position", "velocity", "intvelocity", "damper"),
    *("cylinder", "muscle", "adhesion", "pid", "dcmotor", "orientation"),
)
_PARTIAL = ("size", "friction", "gear", "gainprm", "biasprm", "damping", "stiffness")  # A short list keeps the rest.
_LONGEST_PARTIAL = 11
_OF_THE_LAW = ("gainprm", "biasprm", "timeconst", "inheritrange")


def apply_defaults(root: Element) -> None:
    classes = _classes(root)

    def inherit(element: Element, kind: str, active: Class) -> None:
        chosen = named(element, "class", "class", classes) if element.get("class") else active
        _inherit(element, kind, chosen)

    for section in root.children:
        if section.tag in ("asset", "contact", "equality", "tendon", "actuator"):
            for element in section.children:
                inherit(element, element.tag if section.tag in ("asset", "contact") else section.tag, classes["main"])
    waiting = [(world, classes["main"]) for world in root.find_all("worldbody")]
    while waiting:
        element, active = waiting.pop()
        if element.tag in ("joint", "geom", "site", "camera"):
            inherit(element, element.tag, active)
            continue
        for attribute in filter(element.get, ("class", "childclass") if element.tag == "frame" else ("childclass",)):
            active = named(element, attribute, "class", classes)
        waiting += ((child, active) for child in element.children)


def _classes(root: Element) -> dict[str, Class]:
    classes: dict[str, Class] = {"main": {}}
    waiting: list[tuple[Element, Class | None]] = [(top, None) for top in reversed(root.find_all("default"))]
    while waiting:
        default, outer = waiting.pop()
        if outer is None:
            own = classes.setdefault(default.get("class") or "main", classes["main"])
        elif (name := default.require("class")) in classes:
            raise default.error(f'the class "{name[:80]}" is repeated. Give each its own name.')
        else:
            own = classes[name] = dict(outer)
        for element in default.children:
            if (kind := "actuator" if element.tag in _ACTUATORS else element.tag) in (*_KINDS, "actuator"):
                _inherit(element, kind, own)
                if len(element.attributes) > MAX_MJCF_ATTRIBUTES:
                    raise element.error(f"<{element.tag}> has more attributes than the limit of {MAX_MJCF_ATTRIBUTES}.")
                own[kind] = {key: value for key, value in element.attributes.items() if key not in ("name", "class")}
                if (
                    kind == "actuator"
                ):  # A shortcut has the gains of the nearest class whose last is like it, or general.
                    law = {key: value for key, value in own[kind].items() if key in _OF_THE_LAW}
                    own |= {
                        tag: law if element.tag in (tag, "general") else (outer or {}).get(tag, {})
                        for tag in _ACTUATORS
                    }
        waiting += ((inner, own) for inner in reversed(default.find_all("default")))
    return classes


def _inherit(element: Element, kind: str, active: Class) -> None:
    own = element.attributes
    inherited = active.get(kind, {})
    if kind == "actuator" and element.tag != "general":
        law = active.get(element.tag, {}) if element.tag in _ACTUATORS else {}
        inherited = {key: value for key, value in inherited.items() if key not in _OF_THE_LAW} | law
    turned = any(name in own for name in ORIENTATIONS)
    merged = {key: value for key, value in inherited.items() if not (turned and key in ORIENTATIONS)} | own
    for key in _PARTIAL:
        if key in own and key in inherited:
            words = split_numbers(own[key])
            rest = split_numbers(" ".join(inherited[key].split(None, _LONGEST_PARTIAL)[:_LONGEST_PARTIAL]))
            merged[key] = " ".join(words + rest[len(words) : _LONGEST_PARTIAL])
    element.attributes = merged
    if kind == "actuator":
        merged |= _as_general(element, own)


def _as_general(element: Element, own: Attributes) -> Attributes:
    """A shortcut as a <general>. It has inherited gains only from its own kind, or from a <general>."""
    tag = element.tag
    if tag == "general":
        return {}

    def number(name: str, otherwise: float) -> float:
        return element.number(name, otherwise) if name in own else otherwise

    gains = some(element, "gainprm", (1.0, *[0.0] * 9))
    bias = some(element, "biasprm", (0.0,) * 10)
    plain = {"gaintype": "fixed", "biastype": "none", "dyntype": "none", "gainprm": "1", "biasprm": "0", "dynprm": "1"}
    if tag in ("position", "intvelocity"):  # As in MuJoCo, a positive last number stands for a damping ratio.
        kp, lag = number("kp", gains[0]), element.number("timeconst", 0.0)
        law = _affine(kp, (0, -kp, number("dampratio", -number("kv", -bias[2]))))
        dynamics = "integrator" if tag == "intvelocity" else "filterexact" if lag else "none"
        return plain | law | {"dyntype": dynamics, "dynprm": exact(lag or 1)}
    if tag == "velocity":
        return plain | _affine(kv := number("kv", gains[0]), (0, 0, -kv))
    if tag == "cylinder":
        diameter = number("diameter", -1.0)
        area = number("area", gains[0]) if diameter < 0 else math.pi / 4 * diameter * diameter
        law = _affine(area, some(element, "bias", bias[:3]) if "bias" in own else bias[:3])
        return plain | law | {"dyntype": "filter", "dynprm": exact(element.number("timeconst", 1.0))}
    if tag == "damper":
        return plain | {"gaintype": "affine", "gainprm": exact([0, 0, -number("kv", -gains[2])])}
    if tag == "adhesion":
        return plain | {"gainprm": exact(number("gain", gains[0]))}
    return plain if tag == "motor" else plain | {"gaintype": tag}


def _affine(gain: float, bias: tuple[float, ...]) -> Attributes:
    return {"biastype": "affine", "gainprm": exact(gain), "biasprm": exact(bias)}
