"""The moments of a mesh, in four phases: validate, condition, integrate, normalise."""

import math

import numpy as np

from torsor.arguments import Array
from torsor.errors import counted
from torsor.findings import Finding
from torsor.geometry import overlaps, stitching
from torsor.geometry.reading import read_parts
from torsor.geometry.shapes import Mesh
from torsor.geometry.shells import Extent, Integrals, Shells, as_one, extent, integrals
from torsor.geometry.triangles import TriangleMesh, broken, changed, check_numbers, joined, point_text
from torsor.geometry.validation import IfOpen, validate
from torsor.geometry.winding_numbers import miscounted
from torsor.inertia.moments import Moments, combined, moved, summed

_FLAT = 1e-9  # A shell is a sheet if its mean thickness is less than this times its size.
_LATTICES = (2**15, 2**20)  # The surface's area in a lattice's cells: to find a self-intersection, and to weigh it.
_ROUNDED = 1e-7  # Of a volume: what a mesh's single precision leaves in doubt.


def loaded(mesh: Mesh | TriangleMesh, findings: list[Finding]) -> TriangleMesh:
    """Reads a file as one mesh.

    A file's objects are each welded first, so that closed ones which touch are not welded together.
    """
    if isinstance(mesh, TriangleMesh):
        return mesh
    parts, remarks = read_parts(mesh)
    findings += remarks
    if len(parts) == 1:
        return parts[0]
    whole = joined([stitching.welded(stitching.paired(part), stitching.equal).mesh for part in parts], str(mesh.path))
    if merged := sum(len(part.vertices) for part in parts) - len(whole.vertices):
        findings.append(Finding("info", "welded", f"{merged:,} vertices were welded within objects.", None, whole.file))
    return whole


class Solid:
    """What a mesh encloses: the region where its winding number is positive. Making one adds to `findings`."""

    def __init__(self, mesh: TriangleMesh, if_open: IfOpen, findings: list[Finding]) -> None:
        self._shells = validate(mesh, if_open, findings)
        conditioned = condition(self._shells)
        sums = integrate(self._shells, conditioned)
        volumes = _without_sheets(mesh, conditioned, sums, findings)
        roles, self._unions = overlaps.resolve(self._shells, conditioned, volumes)
        self._signs = roles * np.sign(volumes)  # −1 where a shell is wound against its role.
        findings += _remarks(mesh, self._signs, self._unions)
        for union in self._unions:
            self._signs[union.members] = 0
        self._origins, self._sums = conditioned.origins, sums
        self._bounds, self._area = conditioned.bounds[volumes != 0], float(sums.area[volumes != 0].sum())

    def moments(self, findings: list[Finding]) -> Moments:
        """Its moments at unit density. It adds to `findings` if its surface passes through itself."""
        parts = [normalise(self._origins, self._sums, self._signs)] if self._signs.any() else []
        whole = summed(parts + [enclosed(union.mesh, union.origin) for union in self._unions])
        return _counted_once(self.boundary(), whole, self._bounds, self._area, findings)

    def boundary(self) -> TriangleMesh:
        """The solid's surface, wound outward. No two shells overlap, but one may pass through itself."""
        mesh = self._shells.mesh
        if (self._signs > 0).all():
            return mesh
        signs = self._signs[self._shells.labels]
        own = changed(mesh, triangles=np.concatenate([mesh.triangles[signs > 0], mesh.triangles[signs < 0, ::-1]]))
        return joined([own, *(changed(u.mesh, vertices=u.mesh.vertices + u.origin) for u in self._unions)], mesh.file)


def condition(shells: Shells) -> Extent:
    """Gives each shell the mean of its corners as its origin, so that its distance from the file's costs no digits."""
    return extent(shells)


def integrate(shells: Shells, conditioned: Extent, *, solid: bool = True) -> Integrals:
    sums = integrals(shells, conditioned.origins, solid=solid)
    if not np.isfinite(sums.second).all():
        raise broken(shells.mesh, "is too large: its moments overflow.")
    return sums


def normalise(origins: Array, sums: Integrals, signs: Array) -> Moments:
    """Moves each shell's second moment to its own centre, and then all of them to their common one."""
    counted = signs != 0
    measure, first, second = sums.measure[counted], sums.first[counted], sums.second[counted]
    centers = first / measure[:, None]
    central = second - first[:, :, None] * centers[:, None, :]
    return combined(signs[counted] * measure, origins[counted] + centers, signs[counted, None, None] * central)


def enclosed(mesh: TriangleMesh, shift: Array) -> Moments:
    """The moments of a mesh that is known to be closed and wound outward, moved by `shift`."""
    conditioned = condition(as_one(mesh))
    return normalise(conditioned.origins + shift, integrate(as_one(mesh), conditioned), np.ones(1))


def enclosed_once(mesh: TriangleMesh, shift: Array) -> Moments:
    """The moments of a closed mesh that is wound outward and may pass through itself, moved by `shift`."""
    conditioned = condition(as_one(mesh))
    sums = integrate(as_one(mesh), conditioned)
    whole = normalise(conditioned.origins, sums, np.ones(1))
    return moved(_counted_once(mesh, whole, conditioned.bounds, sums.area[0], []), np.eye(3), shift)


def _counted_once(mesh: TriangleMesh, whole: Moments, bounds: Array, area: float, findings: list[Finding]) -> Moments:
    """The moments of the region where a closed mesh's winding number w is positive.

    `whole` is ∫w·f dV, which is what the divergence theorem gives. This takes off ∫(w − [w > 0])·f dV, by rays. A
    coarse lattice looks for such a region, and a fine one weighs it. `bounds` has each shell's box.
    """
    size, reach = np.ptp(bounds, axis=1).max(), np.abs(bounds - whole.center).max()
    for cells in _LATTICES:
        # A needle has little area for the rows that it crosses, and a far shell few digits for its rays' numbers.
        spacing = max(math.sqrt(area / cells), size / (16 * math.sqrt(cells)), 1e-12 * reach)
        direction, middles, lengths, excess = miscounted(mesh, whole.center, spacing)
        if (amount := np.abs(excess).sum()) <= _ROUNDED * whole.measure:
            return whole
    where = point_text(middles[np.argmax(np.abs(excess))])
    message = f"the surface passes through itself, around {where}. {amount:.4g} m^3 that it miscounts was put right."
    findings.append(Finding("info", "self-intersection", message, None, mesh.file))
    along = excess @ lengths**2 / 12 * np.outer(direction, direction)
    volume, center, covariance = combined(np.append(whole.measure, -excess), np.vstack([whole.center, middles]))
    return Moments(volume, center, covariance + whole.covariance - along)


def surface(mesh: TriangleMesh, findings: list[Finding]) -> Moments:
    """The moments of the triangles themselves, which may be open or wound any way."""
    check_numbers(mesh)
    conditioned = condition(as_one(mesh))
    sums = integrate(as_one(mesh), conditioned, solid=False)
    if sums.area[0] <= 0:
        raise broken(mesh, "has no area: all its triangles are lines or points.")
    if len(folds := stitching.folds(stitching.welded(stitching.paired(mesh), stitching.equal))):
        message = (
            f"the surface lies back on itself at {counted(len(folds), 'edge')}, the first at {point_text(folds[0])}, "
            "and counts twice there. A concave face does that when it is cut into a fan: export triangles."
        )
        findings.append(Finding("warning", "folded", message, None, mesh.file))
    return normalise(conditioned.origins, sums, np.ones(1))


def _without_sheets(mesh: TriangleMesh, conditioned: Extent, sums: Integrals, findings: list[Finding]) -> Array:
    """Each shell's signed volume, or 0 for one that encloses no more than rounding does."""
    sizes = np.ptp(conditioned.bounds, axis=1).max(axis=1)
    reach = np.abs(conditioned.bounds).max(axis=(1, 2))
    flat = np.abs(sums.measure) <= sums.area * np.maximum(_FLAT * sizes, np.spacing(reach))
    where = point_text(conditioned.origins[np.argmax(flat)])
    if flat.all():
        raise broken(mesh, f"is flat: around {where} it encloses no volume. For a sheet, ask for a shell.")
    if flat.any():
        message = f"{flat.sum():,} of its shells enclose no volume and were left out, the first around {where}."
        findings.append(Finding("info", "flat-shell", message, None, mesh.file))
    return np.where(flat, 0.0, sums.measure)


def _remarks(mesh: TriangleMesh, signs: Array, unions: list[overlaps.Union]) -> list[Finding]:
    remarks = []
    if inverted := np.sum(signs < 0):
        what = "the mesh was" if inverted == len(signs) else f"{inverted:,} of its {len(signs):,} shells were"
        remarks.append(Finding("info", "inside-out", f"{what} inside out, which was mended.", None, mesh.file))
    if unions:
        shared = sum(abs(union.shared_volume) for union in unions)
        where = point_text(unions[0].origin)
        message = (
            f"shells overlap by {shared:.4g} m^3, first around {where}. Their union was taken, so that counts once."
        )
        remarks.append(Finding("warning", "overlap", message, None, mesh.file))
    return remarks
