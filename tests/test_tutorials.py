"""Each tutorial goes from an empty folder to its result, and makes the pictures that it shows."""

import re
import shutil

import matplotlib.pyplot as plt
import pytest

from tests.manual import TUTORIALS, blocks, links, name_of, run_commands


@pytest.mark.parametrize("page", TUTORIALS, ids=name_of)
def test_a_tutorial_makes_its_pictures_from_an_empty_folder(page, tmp_path, monkeypatch):
    code = "\n".join(blocks(page, "python"))
    if '"cc"' in code and not shutil.which("cc"):
        pytest.skip("There is no C compiler called cc.")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    exec(re.sub(r"size=\(\d+, \d+\)", "size=(32, 24)", code), {})  # Small pictures, to be quick.
    plt.close("all")
    run_commands(page)

    shown = {file.name for file, _ in links(page) if file.parent.name == "pictures"}
    assert shown
    assert shown == {file.name for file in tmp_path.iterdir() if file.suffix in (".png", ".gif")}
