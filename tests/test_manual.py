"""The README, the manual and the examples run as they are written."""

import re
import runpy
from pathlib import Path

import pytest

import torsor as ts
from torsor.simulation.handles import Simulated

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = sorted(set(ROOT.glob("examples/*.py")) - {ROOT / "examples/train_go2.py"})  # `test_adapters` runs that.


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    assert [link for link in re.findall(r"\]\(([\w./]+)[#)]", text) if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_runs(example, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out


def test_every_public_name_is_in_the_manual():
    guides = [page.read_text(encoding="utf-8") for page in PAGES if page.name != "api.md"]  # That one is generated.
    words = set(re.findall(r"\w+", " ".join(guides)))
    packages = (ts, ts.spatial, ts.spatial.rotation, ts.inertia, ts.interop, ts.demos, ts.collision)
    packages += (ts.realtime, ts.learning, ts.identification, ts.terrain)
    packages += (ts.planning, ts.planning.costs, ts.control)
    names = {name for package in packages for name in package.__all__}
    names |= {
        name
        for kind in (
            ts.Robot,
            ts.RobotBuilder,
            *(getattr(ts.control, name) for name in ts.control.__all__),
            ts.World,
            ts.collision.Checker,
            ts.Simulation,
            Simulated,
            ts.Recording,
            ts.Snapshot,
            ts.identification.Identification,
        )
        for name in dir(kind)
        if not name.startswith("_")
    }
    assert names - words == set()
