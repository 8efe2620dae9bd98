"""Puts the text of a mesh file in the form that trimesh reads rightly, and refuses what it would misread."""

import math
import re

from torsor.errors import ModelError

_DECIMAL_COMMA = re.compile(r"^[ \t]*v(?:ertex)?[ \t][^\n#,]*\d,\d", re.MULTILINE | re.IGNORECASE)
_SOLID_NAME = re.compile(r"^[ \t]*((?:end)?solid)\b.*", re.MULTILINE | re.IGNORECASE)

# What a file has besides shape. A fault in it, such as a missing texture, would take its object with it.
_ELEMENTS = r"<({})\b[^>]*?(?:/>|>.*?(?:</\1\s*>|\Z)|\Z)"
_STAGING = re.compile(_ELEMENTS.format("library_(?:cameras|lights|animations)|instance_(?:camera|light)"), re.DOTALL)
MATERIALS = {
    "dae": re.compile(_ELEMENTS.format("library_(?:images|effects|materials)|bind_material"), re.DOTALL),
    "obj": re.compile(r"^usemtl.*", re.MULTILINE),  # trimesh copies all vertices for each.
}


def _stl(text: str, file: str) -> str:
    if "endsolid" not in text[-1000:].lower().rpartition("endfacet")[2]:
        raise ModelError(
            'the file is no binary STL, and as text it does not end in "endsolid". It was cut short.', file
        )
    _check_points(text, file)
    return _SOLID_NAME.sub(r"\1", text)  # trimesh looks for its words in the names too.


def _obj(text: str, file: str) -> str:
    _check_points(text, file)
    # trimesh finds only the lines that start with their word and a space.
    text = re.sub(r"^ +|#.*", "", text.replace("\t", " ").replace("\\\n", " "), flags=re.MULTILINE)
    if zero := re.search(r"^f\b.* 0(?![^ /\n])", text, re.MULTILINE):
        raise ModelError("a face has the vertex 0, and OBJ counts from 1.", file, 1 + text.count("\n", 0, zero.start()))
    if not re.search(r"^f .*-", text, re.MULTILINE):
        return text
    lines = text.split("\n")
    count = 0
    for number, line in enumerate(lines):  # A negative index counts back from here, and trimesh's from the end.
        count += line.startswith("v ")
        if line.startswith("f "):
            indices = (corner.partition("/")[0] for corner in line.split()[1:])
            lines[number] = " ".join(["f", *(_from_the_start(index, count, file, number + 1) for index in indices)])
    return "\n".join(lines)


def _from_the_start(index: str, count: int, file: str, line: int) -> str:
    if not re.fullmatch(r"-\d{1,18}", index):
        return index
    if -int(index) > count:
        raise ModelError(f"a face has the vertex {index}, and only {count:,} come before it.", file, line)
    return str(count + 1 + int(index))


def _ply(text: str, file: str) -> str:
    header, end, body = text.partition("end_header")
    promised = sum(map(int, re.findall(r"^element\s+\S+\s+(\d{1,18})", header, re.MULTILINE)))
    rows = [row for row in body.split("\n") if row.strip()]
    if len(rows) < promised:
        raise ModelError(f"its header counts {promised:,} rows, and it has {len(rows):,}. It was cut short.", file)
    return "\n".join([header + end, *rows])


def _collada(text: str, file: str) -> str:
    if "<!ENTITY" in text:
        raise ModelError("the file declares XML entities, which are never expanded.", file)
    if "<instance_controller" in text:
        raise ModelError("it has a skinned or morphed object, which cannot be read. Export it as a plain mesh.", file)
    text = _STAGING.sub("", re.sub(r"\A<\?xml.*?\?>", "", text, count=1))
    if "nan" in text or "NaN" in text:  # The pattern starts with no fixed text, so its search is slow.
        text = re.sub(r"(?<=[\s>])-?(?:NaN|nan)(?=[\s<])", "inf", text)  # pycollada would read it as 0.
    return re.sub(r"(<rotate\b[^<>]*>)([^<]*)", lambda match: match[1] + _with_unit_axis(match[2]), text)


def _with_unit_axis(turn: str) -> str:
    """pycollada takes the axis to be one."""
    try:
        x, y, z, degrees = map(float, turn.split())
    except ValueError:
        return turn
    length = math.hypot(x, y, z)
    return f"{x / length} {y / length} {z / length} {degrees}" if length else "1 0 0 0"


def collada_unit(head: bytes, file: str) -> float:
    """The unit of a COLLADA file, in metres. pycollada takes one that it cannot read for 1."""
    unit = re.search(rb"""<unit\b[^<>]*?\bmeter\s*=\s*["']([^"']*)""", head)
    try:
        metres = float(unit[1].replace(b",", b".")) if unit else 1.0
    except ValueError:
        metres = math.nan
    if not 0 < metres < math.inf:
        raise ModelError("its <unit> must give a positive number of metres.", file)
    return metres


def _check_points(text: str, file: str) -> None:
    if _DECIMAL_COMMA.search(text, 0, 2**16):
        raise ModelError("its numbers have decimal commas. Export it with decimal points.", file)


TIDIERS = {"stl": _stl, "obj": _obj, "ply": _ply, "dae": _collada}
