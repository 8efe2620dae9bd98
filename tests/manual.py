"""The pages of the manual, and their parts."""

import re
import shlex
from pathlib import Path
from unittest import mock

from tests.commands import invoke
from torsor.cli import main
from torsor.demos.catalog import SHOWS
from torsor.viewing.browser.live import LiveViewer
from torsor.viewing.browser.viewer import Viewer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIALS = sorted(ROOT.glob("docs/tutorials/*.md"))


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """The file and the anchor, which may be empty, of each link within the repository."""
    found = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / to).resolve() if to else page, anchor) for to, anchor in found]


def commands(page):
    """The arguments of each `torsor` line, less a last `&`."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    split = (shlex.split(line, comments=True) for line in lines if line.startswith("torsor "))
    return [[word for word in words[1:] if word != "&"] for words in split]


def run_commands(page):
    """Runs a page's commands in their order. A viewer ends as soon as it serves, as at Ctrl-C."""
    with (
        mock.patch.object(Viewer, "wait", Viewer.close),
        mock.patch.object(LiveViewer, "_turn", side_effect=KeyboardInterrupt),
    ):
        for name, *arguments in commands(page):
            if name in ("demo", "serve"):
                # One takes long and the other waits for a controller. `test_demo` and `test_firmware` run them.
                parsed = main.commands[name].make_context(name, arguments).params
                assert parsed.get("name") in (None, *SHOWS)
                continue
            if {"--png", "--gif"} & set(arguments):
                arguments += ["--size", "64x40"]  # To be quick.
            elif "--view" in arguments or (name == "view" and not {"--html", "--plot"} & set(arguments)):
                arguments += ["--port", "0"]  # Any that is free.
            assert invoke(name, *arguments).output
