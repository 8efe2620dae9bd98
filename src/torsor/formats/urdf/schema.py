"""What the URDF reader reads, so that everything else in a file can be reported."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from torsor.findings import Finding, Severity
from torsor.formats.extensions import HULL
from torsor.formats.plugins import changes_physics
from torsor.formats.xml.parser import Element, times

# Each element's attributes and children. The children marked + may repeat.
_READ = {
    "robot": ("name version", "link+ joint+ material+ transmission+ ros2_control+ gazebo+"),
    "link": ("name", "inertial visual+ collision+"),
    "inertial": ("", "origin mass inertia"),
    "mass": ("value", ""),
    "inertia": ("ixx ixy ixz iyy iyz izz", ""),
    "origin": ("xyz rpy quat_xyzw", ""),
    "visual": ("name", "origin geometry material"),
    "collision": (f"name {HULL}", "origin geometry"),
    "geometry": ("", "box cylinder sphere capsule mesh"),
    "box": ("size", ""),
    "cylinder": ("radius length", ""),
    "capsule": ("radius length", ""),
    "sphere": ("radius", ""),
    "mesh": ("filename scale", ""),
    "material": ("name", "color"),
    "color": ("rgba", ""),
    "joint": ("name type", "origin parent child axis limit dynamics mimic"),
    "parent": ("link", ""),
    "child": ("link", ""),
    "axis": ("xyz", ""),
    "limit": ("lower upper effort velocity", ""),
    "dynamics": ("damping friction load_friction stiction stribeck_velocity", ""),
    "mimic": ("joint multiplier offset", ""),
}
_SCHEMA = {
    tag: (attributes.split(), {child.rstrip("+"): child.endswith("+") for child in children.split()})
    for tag, (attributes, children) in _READ.items()
}
# Part of URDF or of a common extension: no slip of the pen, and no change to rigid-body dynamics.
_KNOWN = {"gazebo", "sensor", "texture", "safety_controller", "calibration", "contact", "mujoco"}
_PHYSICAL = {"link", "joint", "inertial", "mass", "inertia", "origin", "axis", "limit", "dynamics", "mimic"}


def unread(robot: Element) -> Iterator[Finding]:
    """A finding for each kind of thing that is passed over, at its first place."""
    places: dict[tuple[Severity, str, str], list[Element]] = defaultdict(list)
    waiting = [robot]
    while waiting:
        element = waiting.pop()
        attributes, children = _SCHEMA[element.tag]
        for name in element.attributes:
            if name not in attributes and not name.startswith(("xmlns", "xsi:")):
                places["info", element.tag, f"{name}="].append(element)
            elif not element.get(name) and name != "name":
                places["warning", element.tag, f"{name}=?"].append(element)
        if element.text and not children:
            places["warning", element.tag, "?"].append(element)
        seen = set()
        for child in element.children:
            kind = "shape" if element.tag == "geometry" else child.tag
            if child.tag not in children:
                places["info", element.tag, child.tag].append(child)
            elif kind in seen and not children[child.tag]:
                places["info" if child.tag == "material" else "warning", element.tag, f"+{kind}"].append(child)
            elif child.tag in _SCHEMA:
                waiting.append(child)
            seen.update([kind] if child.tag in children else [])
    for (severity, parent, name), elements in places.items():
        first = min(elements, key=lambda element: element.line)
        yield _finding(first, severity, parent, name, times(len(elements)))


def _finding(element: Element, severity: Severity, parent: str, name: str, others: str) -> Finding:
    attributes, children = _SCHEMA[parent]
    if name.startswith("+"):
        return element.finding(severity, "repeated", f"only the first <{name[1:]}> in a <{parent}> is used{others}.")
    if name.endswith("?"):
        what = f'the empty "{name[:-2]}" of' if name != "?" else "the text inside"
        return element.finding(severity, "ignored", f"{what} <{parent}> is ignored{others}.")
    if name.startswith("xacro:"):
        return element.finding("warning", "unexpanded-xacro", f"<{name}> was never expanded, and is ignored{others}.")
    is_attribute = name.endswith("=")
    name = name.rstrip("=")
    what = f'"{name}" of <{parent}>' if is_attribute else f"<{name}> in <{parent}>"
    if meant := _misspelt(name, attributes if is_attribute else children):
        return element.finding("warning", "ignored", f'{what} is ignored{others}. Did you mean "{meant}"?')
    misplaced = not is_attribute and name.rpartition(":")[2] in _PHYSICAL and parent not in ("visual", "collision")
    return element.finding(
        "warning" if misplaced or changes_physics(name) else "info", "ignored", f"{what} is ignored{others}."
    )


def _misspelt(name: str, valid: Collection[str]) -> str | None:
    if name in _KNOWN or ":" in name or len(name) > 40:
        return None
    import difflib  # Only an unusual file pays for this import.

    scrambled = [word for word in valid if sorted(word) == sorted(name.lower())]
    return next(iter(scrambled or difflib.get_close_matches(name.lower(), valid, n=1, cutoff=0.8)), None)
