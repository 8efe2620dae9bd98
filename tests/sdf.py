"""SDF text for the tests, and the public files that stay outside the project."""

from pathlib import Path

import numpy as np
import pytest

import torsor as ts
from torsor.dynamics.kinematics import frame_poses
from torsor.dynamics.tree import build_tree

DATA = Path(__file__).parents[2] / "shared" / "data"
PACKAGES = [DATA / "sdf/gazebo_models", DATA / "sdf/sdformat/test/integration/model"]
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public robot files in ../shared/data are absent")

QUARTER = np.pi / 2
INERTIA = "<inertia><ixx>0.02</ixx><iyy>0.03</iyy><izz>0.04</izz></inertia>"


def tag(name, inside="", /, **attributes):
    listed = "".join(f' {key}="{value}"' for key, value in attributes.items() if value is not None)
    return f"<{name}{listed}>{inside}</{name}>"


def pose(*numbers, **attributes):
    """Those left off the end are zero."""
    return tag("pose", " ".join(map(str, [*numbers, *[0] * (6 - len(numbers))])), **attributes)


def link(name, *inside, mass=2.0):
    return tag("link", f"<inertial><mass>{mass}</mass>{INERTIA}</inertial>{''.join(inside)}", name=name)


def joint(name, parent, child, *inside, kind="revolute", xyz="0 1 0", axis=""):
    axis = f"<axis><xyz>{xyz}</xyz>{axis}</axis>" if xyz else ""
    return tag("joint", f"<parent>{parent}</parent><child>{child}</child>{axis}{''.join(inside)}", name=name, type=kind)


def collision(shape, *inside):
    return tag("collision", f"<geometry>{shape}</geometry>{''.join(inside)}", name="c")


def include(uri, *inside, **attributes):
    return tag("include", f"<uri>{uri}</uri>{''.join(inside)}", **attributes)


def model(*parts, name="test", **attributes):
    return tag("model", "\n".join(["", *parts, ""]), name=name, **attributes)


def world(*parts):
    return tag("world", "\n".join(["", *parts, ""]), name="default")


def save(folder, top, name="model.sdf", version="1.11"):
    """Part k of the model or the world is on line k + 3."""
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<sdf version="{version}">\n{top}\n</sdf>\n', encoding="utf-8")
    return path


def load(folder, *parts, version="1.11", **options):
    return ts.load(save(folder, model(*parts), version=version), **options)


def poses(robot, frames, q=None):
    """Without compiling anything."""

    return frame_poses(build_tree(robot.model), np.array(robot.neutral() if q is None else q, float), frames=frames)


def axis_of(robot, name, child):
    """The way that a joint moves its child from its parent, in the world at neutral."""
    described = next(part for part in robot.model.joints if part.name == name)
    (X_WC,) = poses(robot, [described.child])
    is_reversed = described.child not in (child, f"{name}_pivot", f"{name}_copy") or described.parent == child
    return X_WC[:3, :3] @ described.axis * (-1 if is_reversed else 1)


def codes(report, severity=None):
    return sorted({finding.code for finding in report if severity in (None, finding.severity)})
