"""SDF's <surface>."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.formats.extensions import GROUP, MASK
from torsor.formats.frictions import read_friction
from torsor.formats.sdf.values import find, flag, given, number
from torsor.formats.xml.parser import Element, forgiving
from torsor.model import Geometry
from torsor.model.surfaces import EVERY_GROUP, FrictionFrame, Surface

Axes: TypeAlias = tuple[Array, FrictionFrame]  # A frame's in a link, and what they turn with.

BITS = 16  # Of SDF's masks.
ALL_BITS = 2**BITS - 1
UNMASKED = ALL_BITS, EVERY_GROUP  # The group and the mask of SDF's default.
# Gazebo's largest torque is 3π/16·μ·a times the normal force, for a patch of radius a. At this μ, that is a.
UNIT_TORSION = 16 / (3 * math.pi)
_RIGID = 1e8  # N/m. A tonne sinks a tenth of a millimetre into this.
_NEVER = 1e3  # m/s: a threshold that no impact reaches.


def read_surface(surface: Element | None, findings: list[Finding], unmasked: tuple[int, int] = UNMASKED) -> Surface:
    """`unmasked` is the group and the mask of one that gives none."""
    if surface is None:
        return _surface(1.0, 0.0, 0.0, *unmasked)
    restitution = 0.0
    torsion = 0.0
    with forgiving(findings, "It is ignored."):
        findings += _unsupported(surface)
    with forgiving(findings, "Nothing bounces."):
        restitution = _read_restitution(surface, findings)
    with forgiving(findings, "There is no torsional friction."):
        torsion = _read_torsion(find(surface, "friction/torsional"))
    friction = _read_friction(surface, findings)
    bits = _read_bits(surface.find("contact"), unmasked)
    return _surface(friction.pop("friction"), restitution, torsion, *bits).changed(friction)


def in_link(geometry: Geometry, collision: Element, axes_of: Callable[[str, Element], Axes]) -> Geometry:
    """The shape with its direction of friction in its link's axes. `axes_of` looks up a frame that an element names.

    One that is `expressed_in` another link, as a mecanum wheel's is, does not turn with its own link's joint.
    """
    if geometry.surface.friction_direction is None:
        return geometry
    direction = find(collision, "surface/friction/ode/fdir1")
    name = direction and (direction.get("gz:expressed_in") or direction.get("ignition:expressed_in"))
    own: Axes = geometry.pose[:3, :3], "own"
    R_LF, frame = axes_of(name, direction) if direction and name else own
    surface = dataclasses.replace(geometry.surface, friction_frame=frame).turned(R_LF)
    return dataclasses.replace(geometry, surface=surface)


def _read_restitution(surface: Element, findings: list[Finding]) -> float:
    restitution = number(surface, "bounce/restitution_coefficient", 0.0)
    if not 0 <= restitution <= 1:
        findings.append(surface.finding("warning", "bad-value", f"a restitution of {restitution:g} is cut to 0 to 1."))
    if restitution > 0 and number(surface, "bounce/threshold", 0.0, infinite=True) >= _NEVER:
        findings.append(surface.finding("info", "ignored", "no impact reaches its <threshold>, so nothing bounces."))
        return 0.0
    return min(max(restitution, 0.0), 1.0)


def _read_torsion(torsional: Element | None) -> float:
    radius = number(torsional, "patch_radius", 0.0) if flag(torsional, "use_patch_radius", True) else 0.0
    return max(radius * (number(torsional, "coefficient", 1.0) / UNIT_TORSION), 0.0)


@functools.lru_cache(maxsize=64)
def _surface(friction: float, restitution: float, torsion: float, group: int, mask: int) -> Surface:
    return Surface(friction=friction, restitution=restitution, torsional_friction=torsion, group=group, mask=mask)


def _read_friction(surface: Element, findings: list[Finding]) -> dict[str, Any]:
    """ODE's, which every Gazebo reads, or else Bullet's."""
    for engine, names in (("ode", ("mu", "mu2", "fdir1")), ("bullet", ("friction", "friction2", "fdir1"))):
        first, second, direction = (given(surface, f"friction/{engine}/{name}") for name in names)
        if first or second:
            return read_friction(first, second, direction, findings)
    return {"friction": 1.0}


def group_and_mask(category: int, collide: int) -> tuple[int, int]:
    """Torsor's bits for SDF's. Two of SDF's shapes touch if either's category has a bit of the other's mask.

    Where the two differ, the group has them side by side, and the mask has them the other way round. The lowest bits
    are for meeting shapes whose two are the same.
    """
    if category == collide:
        return collide, collide and collide | EVERY_GROUP & ~ALL_BITS
    return category << BITS | collide << 2 * BITS, category | collide | collide << BITS | category << 2 * BITS


def _read_bits(contact: Element | None, unmasked: tuple[int, int]) -> tuple[int, int]:
    if flag(contact, "collide_without_contact"):
        return 0, 0
    if contact and contact.get(GROUP):
        group, mask = (_bits(contact, name, contact.require(name)) & EVERY_GROUP for name in (GROUP, MASK))
        return group, mask
    written = filter(None, (given(contact, f"{kind}_bitmask") for kind in ("category", "collide")))
    bits = {each.tag: _bits(each, f"<{each.tag}>", each.text) & ALL_BITS for each in written}
    collide = bits.get("collide_bitmask", ALL_BITS)
    return group_and_mask(bits.get("category_bitmask", collide), collide) if bits else unmasked


def _bits(element: Element, what: str, text: str) -> int:
    try:
        return int(text, 16 if text[:2].lower() == "0x" else 10)
    except ValueError:
        raise element.error(f'{what} must be a whole number such as 0x03, not "{text[:80]}".') from None


def _unsupported(surface: Element) -> list[Finding]:
    slips = (number(surface, f"friction/ode/slip{k}", 0.0, infinite=True) for k in (1, 2))
    torsional = find(surface, "friction/torsional")
    has_radius = number(torsional, "surface_radius", 0.0) * number(torsional, "coefficient", 1.0) > 0
    present = {
        "a soft contact (<kp>, <kd>)": number(surface, "contact/ode/kp", _RIGID, infinite=True) < _RIGID,
        "a soft contact (<soft_cfm>)": number(surface, "contact/ode/soft_cfm", 0.0) > 0,
        "<soft_contact>": find(surface, "soft_contact/dart") is not None,
        "slip in proportion to force": any(slips),
        "torsional friction by <surface_radius>": has_radius and not flag(torsional, "use_patch_radius", True),
    }
    return [
        surface.finding("warning", "unsupported", f"{what} is not modelled.")
        for what, is_on in present.items()
        if is_on
    ]
