"""The Python of the README, the guides, the reference and the examples runs as it is written."""

import runpy

import pytest

from tests.manual import PAGES, ROOT, TUTORIALS, blocks, name_of

RUN_ELSEWHERE = ("cart_pole.py", "train_go2.py")  # By the tests of `learning`, which check what they learn.
EXAMPLES = sorted(path for path in ROOT.glob("examples/*.py") if path.name not in RUN_ELSEWHERE)


@pytest.mark.parametrize("page", [p for p in PAGES if p not in TUTORIALS and blocks(p, "python")], ids=name_of)
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_runs(example, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out
