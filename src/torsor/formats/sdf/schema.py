"""What is in an SDF file and is not read, so that none of it is dropped in silence."""

from collections import defaultdict
from collections.abc import Iterator

from torsor.findings import Finding, Severity
from torsor.formats.extensions import SELF_COLLISION
from torsor.formats.plugins import changes_physics, plugin_finding
from torsor.formats.sdf.values import number, vector
from torsor.formats.xml.parser import Element, times

# Each element's children. Those marked + may repeat, and those marked ~ have no bearing on rigid bodies.
_AXIS = "xyz dynamics limit mimic use_parent_model_frame initial_position"
_CHILDREN = {
    "world": "model+ include+ joint+ frame+ plugin+ physics+ state+ gravity wind light~ scene~ gui~ audio~ atmosphere~ "
    "magnetic_field~ spherical_coordinates~ road~",
    "model": "link+ joint+ frame+ model+ include+ plugin+ pose static self_collide enable_wind allow_auto_disable~ "
    + SELF_COLLISION,
    "wind": "linear_velocity",
    "include": "uri name static pose placement_frame plugin+",
    "link": "inertial collision+ visual+ sensor+ pose gravity self_collide kinematic enable_wind velocity_decay "
    "must_be_base_link~ frame~ light~ projector~ audio_sink~ audio_source~ battery~ particle_emitter~",
    "inertial": "mass inertia pose density auto_inertia_params~ frame~",
    "inertia": "ixx ixy ixz iyy iyz izz",
    "collision": "geometry pose surface density auto_inertia_params~ laser_retro~ max_contacts~ frame~ material~",
    "geometry": "box sphere cylinder capsule cone ellipsoid plane mesh heightmap polyline+ empty~ image~ "
    "drake:capsule drake:ellipsoid",
    "box": "size",
    "sphere": "radius",
    "ellipsoid": "radii",
    "mesh": "uri filename scale submesh convex_decomposition~",
    "surface": "friction bounce contact soft_contact",
    "friction": "ode bullet torsional",
    "joint": "parent child pose axis axis2 sensor+ thread_pitch screw_thread_pitch gearbox_ratio "
    "gearbox_reference_body physics frame~",
    "axis": _AXIS,
    "axis2": _AXIS,
    "dynamics": "damping friction spring_reference spring_stiffness",
    "limit": "lower upper effort velocity stiffness~ dissipation~",
} | dict.fromkeys(("cylinder", "capsule", "cone"), "radius length")
_SCHEMA = {tag: {word.rstrip("+~"): word[-1] for word in words.split()} for tag, words in _CHILDREN.items()}
_UNSUPPORTED = {"actor", "population", "gripper", "fluid_added_mass", "model_state"}
_WITHOUT_ATTRIBUTES = {"mass", "limit", "dynamics", "box", "sphere", "cylinder", "mesh"}  # They have some in URDF.


def unread(top: Element) -> Iterator[Finding]:
    """The findings for what is not read of a world, a model or an include, and not of the models inside.

    One finding stands for all like it.
    """
    places: dict[tuple[Severity, str, str], list[Element]] = defaultdict(list)
    waiting = [top]
    while waiting:
        element = waiting.pop()
        for what in _switched_on(element):
            places["warning", "unsupported", f"{what} is not modelled"].append(element)
        children = _SCHEMA[element.tag]
        seen = set()
        for child in element.children:
            mark = children.get(child.tag)
            where = f"<{child.tag}> in <{element.tag}>"
            if child.tag == "plugin":
                yield plugin_finding(child)
            elif child.tag in _UNSUPPORTED or changes_physics(child.tag):
                places["warning", "unsupported", f"{where} is not modelled"].append(child)
            elif mark is None:
                places["info" if ":" in child.tag else "warning", "ignored", f"{where} is ignored"].append(child)
            elif child.tag in seen and mark not in "+~":
                places["warning", "repeated", f"only the first {where} is used"].append(child)
            elif child.tag in _SCHEMA and child.tag not in ("model", "include") and child.children:
                waiting.append(child)
            if child.tag in _WITHOUT_ATTRIBUTES and set(child.attributes) - {"optimization"}:
                places["warning", "ignored", f"the attributes of {where} are ignored"].append(child)
            seen.add(child.tag)
    for (severity, code, message), elements in places.items():
        first = min(elements, key=lambda element: element.line)
        yield first.finding(severity, code, f"{message}{times(len(elements))}.")


def _switched_on(element: Element) -> Iterator[str]:
    """What Gazebo saves in every file, and matters only where it is not zero."""
    if element.tag == "link":
        if any(number(element, f"velocity_decay/{kind}", 0.0) for kind in ("linear", "angular")):
            yield "<velocity_decay>"
    elif element.tag == "inertial":
        link = element.parent
        pose = element.find("pose")
        if link and pose and pose.get("relative_to") not in (None, "", link.get("name")):
            yield "an inertial <pose> that is relative to anything but its link"
    elif element.tag == "wind" and any(vector(element, "linear_velocity", (0.0, 0.0, 0.0))):
        yield "<wind>"
    elif element.tag == "joint" and number(element, "physics/ode/max_force", 0.0, infinite=True):
        yield "ODE's joint motor (<max_force>)"
