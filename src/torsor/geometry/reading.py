"""Reads mesh files through trimesh, after the checks that it lacks: it takes a damaged file for an empty one."""

import io
import json
import logging
import os
import re
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from torsor import files
from torsor.errors import ModelError, quoted
from torsor.findings import Finding
from torsor.geometry.shapes import Mesh
from torsor.geometry.triangles import TriangleMesh, mapped
from torsor.limits import MAX_MESH_TRIANGLES

# The most bytes that exporters spend on a triangle. They bound a file whose header does not give a count.
_BYTES_A_TRIANGLE = {"stl": 320, "obj": 200, "ply": 200, "dae": 250, "glb": 150, "gltf": 200}
HAVE_UNITS = ("dae", "glb", "gltf")

_STL_HEADER, _STL_TRIANGLE = 84, 50  # Bytes, in a binary STL.
_HEAD = 2**16
_QUIET = logging.NullHandler()  # Else Python prints trimesh's remarks about textures, which play no part here.

# What COLLADA has besides shape. A fault in it, such as a missing texture, would take its object with it.
_APPEARANCE = re.compile(
    r"<(library_(?:images|effects|materials|cameras|lights|animations)|instance_(?:camera|light)|bind_material)\b"
    r"[^>]*?(?:/>|>.*?(?:</\1\s*>|\Z)|\Z)",
    re.DOTALL,
)


def kind_of(file: str) -> str:
    return Path(file).suffix.lower().removeprefix(".")


def read_parts(mesh: Mesh) -> tuple[list[TriangleMesh], list[Finding]]:
    """The file's objects where its scene puts them, in metres and scaled. An up axis is ignored, as in ROS."""
    file, kind = str(mesh.path), kind_of(mesh.resource)
    if kind not in _BYTES_A_TRIANGLE:
        raise ModelError(f"a mesh's format is told by its extension, one of {quoted(_BYTES_A_TRIANGLE)}.", file)
    data, findings = _checked_bytes(file, kind), []
    if kind in HAVE_UNITS and (up := _up_axis(data, kind)) != "Z":
        findings.append(
            Finding("info", "up-axis", f"its up axis, {up}, is ignored: the axes are as written.", None, file)
        )
    parts = [
        mapped(part, np.diag(mesh.scale) @ X[:3, :3] * unit, np.multiply(mesh.scale, X[:3, 3]) * unit)
        for part, X, unit in _placed_parts(_scene(data, file, kind), file)
    ]
    return parts, findings


def _checked_bytes(file: str, kind: str) -> bytes:
    """What trimesh should read: plain UTF-8 for a text format, and exactly the triangles of a binary STL."""
    with files.opened(file) as stream:
        head, size = stream.read(_HEAD), os.fstat(stream.fileno()).st_size
    if head.startswith(b"version https://git-lfs"):
        raise ModelError("this is a Git LFS pointer and not the mesh itself. Run `git lfs pull`.", file)
    if kind == "stl" and (length := _binary_stl_length(head, size, file)) is not None:
        return bytes(_STL_HEADER - 4) + files.read_bytes(file, size)[_STL_HEADER - 4 : length]
    if kind == "ply" and (faces := re.search(rb"element\s+face\s+(\d{1,18})", head)):
        _check_count(int(faces[1]), file)
    if kind in ("glb", "gltf"):
        _check_gltf(file, head)
    data = files.read_bytes(file, MAX_MESH_TRIANGLES * _BYTES_A_TRIANGLE[kind])
    if kind == "glb" or (kind == "ply" and b"format binary" in head[:1000]):
        return data
    text = files.plain_text(data, file).strip()
    if kind == "stl" and text and "endsolid" not in text[-1000:].lower().rpartition("endfacet")[2]:
        raise ModelError(
            'the file is no binary STL, and as text it does not end in "endsolid". It was cut short.', file
        )
    if kind == "dae":
        if "<!ENTITY" in text:
            raise ModelError("the file declares XML entities, which are never expanded.", file)
        text = _APPEARANCE.sub("", re.sub(r"\A<\?xml.*?\?>", "", text, count=1))
    if kind in ("stl", "obj") and re.search(
        r"^\s*v(?:ertex)?\s[^\n#,]*\d,\d", text[:_HEAD], re.MULTILINE | re.IGNORECASE
    ):
        raise ModelError("its numbers have decimal commas. Export it with decimal points.", file)
    if kind == "obj":  # trimesh finds only the lines that start with their word and one space.
        text = re.sub(r"^[ \t]+|[ \t]*#.*", "", text.replace("\t", " "), flags=re.MULTILINE)
    return text.encode() + b"\n"


def _binary_stl_length(head: bytes, size: int, file: str) -> int | None:
    """Binary files start with "solid" too, so they are told by their length, or by bytes that text does not have."""
    if size < _STL_HEADER:
        return None
    (count,) = struct.unpack_from("<I", head, _STL_HEADER - 4)
    length: int = _STL_HEADER + _STL_TRIANGLE * count
    is_text = b"\0" not in head or (
        b"solid" in head[:40].replace(b"\0", b"").lower() and b"facet" in head[:1000].replace(b"\0", b"").lower()
    )
    if size != length and is_text:
        return None
    _check_count(count, file)
    if size < length or size >= length + _STL_TRIANGLE * 2:
        held = (size - _STL_HEADER) // _STL_TRIANGLE
        raise ModelError(
            f"the STL's header counts {count:,} triangles, and it has {held:,}. It is cut short or damaged.", file
        )
    return length


def _check_gltf(file: str, head: bytes) -> None:
    """Counts the triangles from the JSON that comes first, before their buffers are read."""
    try:
        with files.opened(file) as stream:
            if head.startswith(b"glTF"):
                (length,) = struct.unpack_from("<I", head, 12)
                text = stream.read(20 + min(length, 2**27))[20:]
            else:
                text = stream.read(2**27)
        scene = json.loads(text)
        primitives = [primitive for mesh in scene["meshes"] for primitive in mesh["primitives"]]
        corners = sum(scene["accessors"][p.get("indices", p["attributes"]["POSITION"])]["count"] for p in primitives)
        compressed = [name for name in scene.get("extensionsRequired", ()) if "compression" in name]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error):
        return  # trimesh will say what is wrong, and the limit on the file's size still holds.
    if compressed:
        raise ModelError(f"the mesh is compressed ({compressed[0]}). Export it without compression.", file)
    _check_count(corners // 3, file)


def _check_count(triangles: int, file: str) -> None:
    if triangles > MAX_MESH_TRIANGLES:
        raise ModelError(f"the mesh has {triangles:,} triangles, and the limit is {MAX_MESH_TRIANGLES:,}.", file)


def _up_axis(data: bytes, kind: str) -> str:
    """glTF's is always Y, and so is COLLADA's unless it says otherwise."""
    declared = re.search(rb"<up_axis>\s*([XYZ])_UP", data[:_HEAD]) if kind == "dae" else None
    return declared[1].decode() if declared else "Y"


def _scene(data: bytes, file: str, kind: str) -> Any:
    import trimesh

    if not data.strip():
        return trimesh.Scene()
    options = {"process": False, "skip_materials": True, "maintain_order": True, "fix_texture": False}
    options["ignore_broken"] = False  # Else a COLLADA object that cannot be read is left out in silence.
    logging.getLogger("trimesh").addHandler(_QUIET)
    try:
        with warnings.catch_warnings(action="ignore"):
            resolver = trimesh.resolvers.FilePathResolver(file)
            return trimesh.load_scene(io.BytesIO(data), file_type=kind, resolver=resolver, **options)
    except MemoryError:
        raise
    except Exception as error:  # Its parsers raise whatever they run into.
        reason = f"{type(error).__name__}: {str(error)[:200]}"
        raise ModelError(
            f"the file cannot be read as {kind.upper()}: it is damaged or cut short ({reason}).", file
        ) from None


def _placed_parts(scene: Any, file: str) -> Iterator[tuple[TriangleMesh, Any, float]]:
    """Each object with triangles, its transform, and the metres in its unit."""
    placed = [(scene.geometry.get(name), X) for X, name in map(scene.graph.get, scene.graph.nodes_geometry)]
    placed = [(part, X) for part, X in placed if len(getattr(part, "faces", ()))]
    _check_count(sum(len(part.faces) for part, _ in placed), file)
    for part, X in placed:
        unit = re.fullmatch(r"(\S+) \* meters", str(part.metadata.get("units")))
        try:
            yield TriangleMesh(part.vertices, part.faces, file=file), X, float(unit[1]) if unit else 1.0
        except ValueError as error:
            raise ModelError(f"the file is damaged. {error}", file) from None
