"""A mesh's mass properties, with validation, against a fresh trimesh's."""

import numpy as np
import trimesh

import torsor as ts
from benchmarks.timing import by_turns, verdict

OURS = "ts.inertia.calculate_mesh_inertia_from_triangles({}, 4000.0)"
THEIRS = "fresh = trimesh.Trimesh({}, process={}); fresh.mass_properties; fresh.is_volume"


def torus(around: int, across: int) -> tuple[np.ndarray, np.ndarray]:
    mesh = trimesh.creation.torus(1.0, 0.4, major_sections=around, minor_sections=across)
    return np.array(mesh.vertices), np.array(mesh.faces)


def main() -> None:
    ball = trimesh.creation.icosphere(7)
    V, T = np.array(ball.vertices), np.array(ball.faces)
    names = {"ts": ts, "trimesh": trimesh, "indexed": (V, T), "small": torus(512, 320), "large": torus(1600, 1024)}
    names["unshared"] = V[T].reshape(-1, 3), np.arange(T.size).reshape(-1, 3)
    smaller = trimesh.creation.icosphere(6)
    pair = trimesh.util.concatenate(smaller, smaller.copy().apply_translation((0.5, 0.1, 0)))
    names["pair"] = np.array(pair.vertices), np.array(pair.faces)
    tensor = ts.inertia.calculate_mesh_inertia_from_triangles(V, T, ball.volume)
    np.testing.assert_allclose(tensor, ball.moment_inertia, atol=1e-12)

    print(f"\n{f'A mesh of {len(T):,} triangles':32}{'Torsor':>10}{'trimesh':>12}{'ratio':>8}{'target':>8}")
    ours, theirs = by_turns([OURS.format("*indexed"), THEIRS.format("*indexed", False)], names)
    print(f"{row('indexed, one shell', ours, theirs)}{5:8.1f}  {verdict(theirs >= 5 * ours)}")
    print(
        row(
            "with welding, as from an STL",
            *by_turns([OURS.format("*unshared"), THEIRS.format("*unshared", True)], names),
        )
    )
    (united,) = by_turns([OURS.format("*pair")], names)
    print(f"Uniting two overlapping shells of {len(smaller.faces):,} triangles each takes {united * 1e3:.0f} ms.")
    small, large = by_turns([OURS.format("*small"), OURS.format("*large")], names)
    growth = (
        f"{small * 1e3:.1f} ms for {len(names['small'][1]):,} triangles and {large * 1e3:.0f} ms for ten times that"
    )
    print(f"A torus takes {growth}: {large / small:.1f} times.")


def row(label: str, ours: float, theirs: float) -> str:
    return f"{label:32}{ours * 1e3:7.1f} ms{theirs * 1e3:9.1f} ms{theirs / ours:8.1f}"
