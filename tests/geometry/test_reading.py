import struct

import pytest
import trimesh

import torsor as ts
from tests.meshes import assert_same_body, box, codes, solid_box
from torsor.limits import MAX_MESH_TRIANGLES

SIZE, CENTER = (0.25, 0.5, 0.75), (1, 2, 3)  # A float32 holds these exactly.
PART = trimesh.Trimesh(*box(SIZE, CENTER), process=False)
BINARY, TEXT = PART.export(file_type="stl"), PART.export(file_type="stl_ascii")
QUADS = "".join(
    [f"v {x} {y} {z}\n" for x, y, z in box(SIZE, CENTER)[0]]
    + ["vn 0 0 1\nvt 0 0\nmtllib gone.mtl\n"]
    + [f"usemtl m{k % 2}\nf {' '.join(f'{i + 1}/1/1' for i in face)}\n" for k, face in enumerate(box(quads=True)[1])]
)


def collada(asset, node):
    vertices, triangles = box(SIZE, CENTER)
    return f"""<?xml version="1.0" encoding="utf-8"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1"><asset>{asset}</asset>
<library_materials><material id="paint"><instance_effect url="#gone"/></material></library_materials>
<library_geometries><geometry id="g"><mesh>
<source id="p"><float_array id="a" count="24">{" ".join(map(str, vertices.ravel()))}</float_array><technique_common>
<accessor source="#a" count="8" stride="3">{"".join(f'<param name="{n}" type="float"/>' for n in "XYZ")}</accessor>
</technique_common></source><vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
<triangles count="12" material="m"><input semantic="VERTEX" source="#v" offset="0"/>
<p>{" ".join(map(str, triangles.ravel()))}</p></triangles></mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="s"><node>{node}<instance_geometry url="#g"><bind_material><technique_common>
<instance_material symbol="m" target="#paint"/></technique_common></bind_material></instance_geometry></node>
</visual_scene></library_visual_scenes><scene><instance_visual_scene url="#s"/></scene></COLLADA>"""


@pytest.fixture
def read(tmp_path):
    def read(name, content, scale=(1, 1, 1)):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return ts.inertia.mass_properties(ts.Mesh(tmp_path / name, scale), density=1000)

    return read


FILES = {
    "binary.stl": BINARY,
    "starts with solid.STL": b"solid part facet".ljust(80) + BINARY[80:],
    "padded.stl": BINARY + b"\0\0",
    "text.stl": TEXT,
    "windows.stl": TEXT.upper().replace("\n", "\r\n").encode("utf-8-sig"),
    "named.stl": TEXT.replace("solid", "solid vertex_normal solid"),
    "utf16.stl": TEXT.encode("utf-16"),
    "quads.obj": QUADS,
    "untidy.obj": ("# é\n" + QUADS.replace(" ", "\t").replace("\n", " # note\r\n  ")).encode("latin-1"),
    "binary.ply": PART.export(file_type="ply"),
    "text.ply": PART.export(file_type="ply", encoding="ascii").replace(b"\n", b"\r\n"),
    "part.glb": PART.export(file_type="glb"),
    "part.gltf": trimesh.exchange.gltf.export_gltf(PART.scene(), embed_buffers=True)["model.gltf"],
    "part.dae": collada("<up_axis>Z_UP</up_axis>", ""),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_body(read, name):
    assert_same_body(read(name, FILES[name]), solid_box(SIZE, CENTER))


@pytest.mark.parametrize("scale", [(-1, 1, 1), (-2, -1, 0.5), (-1, -1, -1)])
def test_a_mirrored_mesh_has_a_positive_volume_and_mirrored_products(read, scale):
    turned = PART.copy().apply_transform(ts.pose((0, 0, 0), (1, 2, 3, 4))).export(file_type="obj", digits=17)
    mirrored = read("turned.obj", turned, scale)
    assert_same_body(mirrored, read("turned.obj", turned).scaled(scale))
    assert "inside-out" not in codes(mirrored)


def test_collada_in_inches_under_a_scaling_node_is_in_metres_and_its_up_axis_is_ignored(read):
    text = collada(
        '<unit name="inch" meter="0.0254"/><up_axis>Y_UP</up_axis>', "<translate>4 0 0</translate><scale>2 -2 2</scale>"
    )
    found = read("part.dae", text)
    assert_same_body(found, solid_box(SIZE, CENTER).scaled((2, -2, 2)).transformed(ts.pose((4, 0, 0))).scaled(0.0254))
    assert "up-axis" in codes(found)


def test_a_scenes_objects_are_placed_and_may_touch_along_an_edge(read):
    scene = trimesh.Scene()
    for shift in ((0, 0, 0), (1, 1, 0)):
        scene.add_geometry(trimesh.Trimesh(*box()).copy(), transform=ts.pose(shift))
    assert_same_body(read("two.glb", scene.export(file_type="glb")), solid_box() + solid_box(center=(1, 1, 0)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cut.stl", BINARY[:-60], "counts 12 triangles, and it has 10"),
        ("cut and starts with solid.stl", b"solid part".ljust(80) + BINARY[80:-60], "cut short"),
        ("cut text.stl", TEXT[:-100], "cut short"),
        ("commas.stl", TEXT.replace(".", ","), "decimal commas"),
        ("pointer.stl", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("cut.ply", FILES["binary.ply"][:-20], "cut short"),
        ("cut text.ply", FILES["text.ply"][:-30], "counts 20 rows"),
        ("from zero.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 0 1 2\n", "counts from 1"),
        ("cut.glb", FILES["part.glb"][:-20], "cut short"),
        ("cut.dae", FILES["part.dae"][:-200], "cut short"),
        ("entity.dae", '<!DOCTYPE a [<!ENTITY b "c">]>' + FILES["part.dae"], "entities"),
        ("index.obj", QUADS + "f 1 2 99\n", "damaged"),
        ("part.step", "ISO-10303-21;", '"stl", "obj"'),
        ("huge.stl", bytes(80) + struct.pack("<I", MAX_MESH_TRIANGLES + 1), "the limit is 25,000,000"),
        ("huge.ply", f"ply\nformat ascii 1.0\nelement face {MAX_MESH_TRIANGLES + 1}\n", "the limit is 25,000,000"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(read, name, content, message):
    with pytest.raises(ts.ModelError, match=f"{name}:.*{message}"):
        read(name, content)


@pytest.mark.parametrize(("name", "content"), [("none.stl", bytes(84)), ("blank.stl", ""), ("points.obj", "v 0 0 0\n")])
def test_a_file_with_no_triangles_is_empty(read, name, content):
    with pytest.raises(ts.RobotPhysicsError, match="is empty"):
        read(name, content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ts.ModelError, match=r"gone\.stl: there is no such file"):
        ts.inertia.calculate_inertia(ts.Mesh(tmp_path / "gone.stl"), 1)


def test_a_text_file_too_large_for_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.obj").open("wb") as stream:
        stream.truncate(MAX_MESH_TRIANGLES * 1000)
    with pytest.raises(ts.ModelError, match="larger than the limit"):
        ts.inertia.calculate_inertia(ts.Mesh(tmp_path / "huge.obj"), 1)


def test_an_objs_negative_indices_count_back_from_their_own_line(read):
    text = ""
    for vertices, triangles in (box((2, 2, 2)), box(center=(3, 0, 0))):
        text += "".join(f"v {x} {y} {z}\n" for x, y, z in vertices) + "usemtl paint\n"
        text += "".join(f"f {a} {b} {c}\n" for a, b, c in triangles - 8)
    assert_same_body(read("two.obj", text), solid_box((2, 2, 2)) + solid_box(center=(3, 0, 0)))


def test_a_colladas_unit_with_a_comma_and_a_long_axis_are_read_as_meant(read):
    found = read("part.dae", collada('<unit meter="0,5"/>', "<rotate>0 0 2 180</rotate>"))
    assert_same_body(found, solid_box(SIZE, CENTER).scaled((-0.5, -0.5, 0.5)), 1e-6)
    with pytest.raises(ts.RobotPhysicsError, match="not finite"):
        read("nan.dae", FILES["part.dae"].replace(">0.875 ", ">NaN "))


def test_a_tiny_file_of_several_objects_keeps_every_digit(read):
    parts = [
        trimesh.Trimesh(*box((1e-9,) * 3, (x, 0, 0)), process=False).export(file_type="stl_ascii") for x in (0, 3e-9)
    ]
    assert read("tiny.stl", "".join(parts)).volume == pytest.approx(2e-27, rel=1e-12, abs=0)


@pytest.mark.parametrize("name", ["text.stl", "quads.obj", "part.dae", "part.glb", "part.gltf"])
def test_faces_are_counted_before_they_are_parsed(read, name, monkeypatch):
    monkeypatch.setattr("torsor.geometry.reading.MAX_MESH_TRIANGLES", 5)
    monkeypatch.setattr("torsor.geometry.reading._BYTES_A_TRIANGLE", {name.partition(".")[2]: 10_000})
    monkeypatch.setattr("torsor.geometry.reading._placed_parts", None)
    with pytest.raises(ts.ModelError, match="the limit is 5"):
        read(name, FILES[name])
