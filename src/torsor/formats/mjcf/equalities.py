"""MJCF's <equality>: loops between bodies, couplings between joints, and tendons that are held at one length."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from torsor.findings import Finding
from torsor.formats.mjcf.bodies import Body
from torsor.formats.mjcf.compiler import rigid, unit
from torsor.formats.mjcf.tendons import Tendons, scalar_joint
from torsor.formats.mjcf.values import by_name, keyword, named, some, unsupported
from torsor.formats.xml.parser import Element
from torsor.model import Coupling, Frame, Joint, Loop, Tendon
from torsor.model.description import WORLD
from torsor.model.tendons import Branch
from torsor.names import Names
from torsor.spatial import inverse, quaternions

MIMIC_CLASS = "torsor_mimic"  # How a saved model marks the equalities that were mimic joints.


class Known(NamedTuple):
    bodies: Mapping[str, Body]
    sites: Mapping[str, Frame]
    joints: Mapping[str, Joint]
    tendons: Tendons


def read_equalities(
    elements: list[Element], known: Known, findings: list[Finding]
) -> Iterator[tuple[Loop | Coupling | Tendon, Element]]:
    """Each, with its element."""
    names = Names(by_name(elements, "equality"))
    for number, element in enumerate(elements):
        name = element.get("name") or names.new(f"{element.tag}_{number}")
        if element.tag in ("connect", "weld"):
            yield _loop(element, name, known), element
        elif element.tag not in ("joint", "tendon"):
            findings.append(unsupported(element, f"the equality <{element.tag}>"))
        elif (coupling := _coupling(element, name, known, findings)) is not None:
            yield coupling, element


def is_mimic(coupling: Coupling, element: Element) -> bool:
    return element.get("class") == MIMIC_CLASS and coupling.second is not None and coupling.active


def _shared(element: Element) -> dict[str, Any]:
    return {
        "active": keyword(element, "active", ("true", "false")) == "true",
        "file": element.file,
        "line": element.line,
    }


def _loop(element: Element, name: str, known: Known) -> Loop:
    is_weld = element.tag == "weld"
    if element.get("site1") or element.get("site2"):
        a, b = (named(element, attribute, "site", known.sites) for attribute in ("site1", "site2"))
        first, second = a.link, b.link
        X_1, X_2 = a.pose, b.pose
    else:
        one = named(element, "body1", "body", known.bodies)
        two = named(element, "body2", "body", known.bodies) if element.get("body2") else known.bodies[WORLD]
        first, second = one.name, two.name
        X_12 = inverse(one.X_WB) @ two.X_WB
        anchor = rigid(element.vector("anchor", (0.0, 0.0, 0.0)))  # A weld's is in the second body.
        X_1, X_2 = (X_12 @ anchor, anchor) if is_weld else (anchor, inverse(X_12) @ anchor)
        given = np.array(element.vector("relpose", (0.0,) * 7))
        if is_weld and given[3:].any():
            X_1 = rigid(given[:3], quaternions.to_matrix(unit(element, "relpose", given[3:])))
    kind = "weld" if is_weld and element.number("torquescale", 1.0) else "point"
    return Loop(name, kind, first, second, pose=X_1, second_pose=X_2, **_shared(element))


def _coupling(element: Element, name: str, known: Known, findings: list[Finding]) -> Coupling | Tendon | None:
    """y − y₀ = a + b·(x − x₀), where y₀ and x₀ are as drawn. Each is a joint's position or a tendon's length.

    That is a coupling if it is over one or two joints, and otherwise the tendon y − b·x with its two stops together.
    """
    a, b, *higher = some(element, "polycoef", (0.0, 1.0, 0.0, 0.0, 0.0))
    y = _side(element, "1", known)
    has_x = bool(element.get(f"{element.tag}2"))
    x = _side(element, "2", known) if has_x else Tendon(name, {})
    if x is None or y is None:
        findings.append(unsupported(element, "an equality on a tendon that wraps"))
        return None
    if has_x and any(higher):
        findings.append(unsupported(element, "a nonlinear equality", "only its first two coefficients are used"))
    gears = {j: gear for j in (*y.gears, *x.gears) if (gear := y.gears.get(j, 0.0) - b * x.gears.get(j, 0.0))}
    branches = (*y.branches, *(Branch(frames, -b * factor) for frames, factor in x.branches if b))
    whole = Tendon(name, gears, branches, file=element.file, line=element.line)
    length = a + known.tendons.length(whole)
    if len(gears) in (1, 2) and not branches:
        (first, factor), *rest = gears.items()
        second, other = rest[0] if rest else (None, -factor)
        return Coupling(name, first, second, multiplier=-other / factor, offset=length / factor, **_shared(element))
    if not (gears or branches):
        message = f'the equality "{name}" holds nothing, and is left out.'
        findings.append(element.finding("info", "ignored", message))
        return None
    return dataclasses.replace(whole, length_range=(length, length), **_shared(element))


def _side(element: Element, side: str, known: Known) -> Tendon | None:
    if element.tag == "joint":
        return Tendon(name := scalar_joint(element, f"joint{side}", known.joints), {name: 1.0})
    return known.tendons.target(element, f"tendon{side}")[1]
