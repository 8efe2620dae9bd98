"""Bodies as links, and sites as frames."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from torsor.findings import Finding
from torsor.formats.mjcf.bodies import Body
from torsor.formats.mjcf.compiler import Compiler
from torsor.formats.mjcf.filters import Pairs
from torsor.formats.mjcf.frictions import read_surfaces
from torsor.formats.mjcf.geoms import CONCAVE_CLASS, Geom, placement
from torsor.formats.mjcf.masses import read_inertial
from torsor.formats.mjcf.values import blamed
from torsor.model import Frame, Geometry, Link
from torsor.model.surfaces import Mixing
from torsor.names import Names

_SHOWN = 3  # MuJoCo's viewer shows the groups below this, and files keep their collision shapes out of them.


def collision_shapes(bits: Mapping[Geom, tuple[int, int]], pairs: Pairs, mixing: Mixing) -> dict[Geom, Geometry]:
    shapes = {}
    for geom, surface in read_surfaces(bits, pairs, mixing).items():
        if geom.shape is not None:
            with blamed(geom.element):
                is_hull = {"mesh": True, "sdf": False}.get(geom.element.get("type") or "")
                is_hull = None if geom.element.get("class") == CONCAVE_CLASS else is_hull
                shapes[geom] = Geometry(geom.shape, geom.pose, geom.color, surface, is_hull)
    return shapes


def read_links(
    bodies: list[Body],
    geoms: list[Geom],
    collisions: Mapping[Geom, Geometry],
    compilers: Mapping[str, Compiler],
    findings: list[Finding],
    *,
    with_axes: bool,
) -> Iterator[Link]:
    """`with_axes` gives each its principal axes, which only a fluid and some sensors need."""
    held = defaultdict(list)
    for geom in geoms:
        held[geom.body].append(geom)
    inertials = {body: read_inertial(body, held[body], compilers[body.element.file], findings) for body in bodies[1:]}
    wanted = compilers[bodies[0].element.file].settotalmass
    total = sum(part.mass for part in inertials.values())
    scale = wanted / total if wanted > 0 and total else 1.0
    for body in bodies:
        element = body.element
        inertial = inertials.get(body)
        yield Link(
            body.name,
            mass=scale * inertial.mass if inertial else 0.0,
            center_of_mass=inertial.center_of_mass if inertial else (0.0, 0.0, 0.0),
            inertia=scale * inertial.inertia if inertial else None,
            gravity_scale=1 - element.number("gravcomp", 0.0),
            principal_axes=inertial.principal_axes if inertial and with_axes else None,
            visuals=tuple(_visuals(held[body], collisions)),
            collisions=tuple(collisions[geom] for geom in held[body] if geom in collisions),
            is_mocap=body.is_mocap,
            file=element.file,
            line=element.line,
        )


def _visuals(geoms: list[Geom], collisions: Mapping[Geom, Geometry]) -> Iterator[Geometry]:
    for geom in geoms:
        if geom.shape is not None and geom.group < _SHOWN:
            with blamed(geom.element):
                visual = collisions.get(geom) or Geometry(geom.shape, geom.pose, geom.color)
            yield visual


def read_sites(
    bodies: list[Body], links: list[Link], compilers: Mapping[str, Compiler], findings: list[Finding]
) -> dict[str, Frame]:
    """Reads the sites as frames, by their names in the file.

    Links and frames share their names, as bodies and sites do not.
    """
    sites = [(name, body, *part) for body in bodies for part in body.parts["site"] if (name := part[0].get("name"))]
    taken = {link.name for link in links}
    names = Names([*taken, *(site[0] for site in sites)])
    frames = {}
    for name, body, element, X_BF in sites:
        own = names.new(f"{name}_site") if name in taken else name
        if own != name:
            findings.append(element.finding("info", "renamed", f'a body has its name, so its frame is "{own}".'))
        X_FS, _ = placement(element, element.get("type") or "sphere", compilers[element.file])
        frames[name] = Frame(own, body.name, X_BF @ X_FS, file=element.file, line=element.line)
    return frames
