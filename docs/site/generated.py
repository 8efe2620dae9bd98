"""A Sphinx extension that adds what the Markdown leaves out, so that it reads well in the repository too."""

import inspect
import re
import sys
import textwrap
from typing import Any

import click
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging

import torsor
from torsor.cli import main

INTERNAL = {"traceable", "triangulated", "tried"}  # What one of Torsor's packages asks of another.
MADE_BY_TORSOR = {  # Their constructors are not public.
    "Checker",
    "ContactForces",
    "Derivatives",
    "Excitation",
    "Identification",
    "KinematicCalibration",
    "LiveViewer",
    "Recording",
    "Robot",
    "Session",
    "Simulated",
    "Snapshot",
    "Trajectory",
    "Viewer",
}


def setup(app: Sphinx) -> dict[str, bool]:
    vars(torsor).update({name: getattr(torsor, name) for name in torsor.__all__})  # Some are imported only on use.
    app.connect("env-check-consistency", _check_public_names)
    app.connect("source-read", _complete_page)
    app.connect("autodoc-process-docstring", _list_arguments)
    app.connect("autodoc-process-signature", _hide_constructor)
    app.connect("autodoc-skip-member", _skip_internal)
    return {"parallel_read_safe": True}


def _check_public_names(app: Sphinx, environment: BuildEnvironment) -> None:
    """Warns of a public name that the reference has under none of the packages that export it."""
    domain = environment.domains.python_domain
    public = {
        f"{package}.{name}": getattr(sys.modules[package], name)
        for package in domain.modules
        for name in sys.modules[package].__all__
    }
    described = {id(value) for name, value in public.items() if name in domain.objects}
    for name, value in public.items():
        if id(value) not in described:
            logging.getLogger(__name__).warning("%s is not in the API reference.", name)


def _complete_page(app: Sphinx, name: str, source: list[str]) -> None:
    if name == "index":
        for title, text in re.findall(r"^## ([^\n]*)(.*?)(?=^## |\Z)", source[0], re.DOTALL | re.MULTILINE):
            source[0] += _navigation(text, title)
    elif name == "reference/api":
        source[0] += _navigation(source[0], "")
    elif name == "reference/commands":
        source[0] = re.sub(r"^## `torsor (\w+)`\n.*?(?=^## |\Z)", _with_options, source[0], flags=re.S | re.M)


def _navigation(text: str, caption: str) -> str:
    """The sidebar's entries for the pages that a text links to."""
    pages = re.findall(r"\]\(([\w/-]+)\.(?:md|rst)\)", text)
    return "\n".join(["", "```{toctree}", ":hidden:", *[f":caption: {caption}"] * bool(caption), "", *pages, "```", ""])


def _with_options(section: re.Match[str]) -> str:
    """A command's section, with its help above the page's own text and its options below."""
    command = main.commands[section[1]]
    context = click.Context(command, info_name=f"torsor {command.name}")
    about, _, example = inspect.cleandoc(command.help or "").partition("\b\nExample:\n")
    heading, notes = section[0].split("\n", 1)
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    options = (parameter for parameter in command.params if isinstance(parameter, click.Option))
    records = filter(None, (option.get_help_record(context) for option in options))
    rows = ["| `{}` | {} |".format(*(cell.replace("|", r"\|") for cell in record)) for record in records]
    table = "\n".join(["| Option | Meaning |", "|---|---|", *rows])
    calls = f"```text\n{usage}\n\n{textwrap.dedent(example)}\n```"
    return "\n\n".join([heading, about, calls, table, notes])


def _list_arguments(app: Sphinx, what: str, name: str, value: Any, options: Any, lines: list[str]) -> None:
    """Makes a list of a docstring's `name: meaning` lines, and keeps other text from being read as markup."""
    if lines and lines[0].startswith("Alias for field number"):
        lines.clear()
    in_list = False
    result: list[str] = []
    for line in lines:
        line = re.sub(r"`[^`]*`|[|*]", lambda found: found[0] if len(found[0]) > 1 else "\\" + found[0], line)
        line = re.sub(r"`[^`]*`(\w?)", lambda found: found[0][:-1] + r"\ " + found[1] if found[1] else found[0], line)
        field = re.match(r"(\w+(?:, \w+)*): (.*)", line)
        if field and (in_list or (result and result[-1][-1:] in ("", "."))):
            result += ["", f"- `{field[1]}`: {field[2]}"]
            in_list = True
        else:
            in_list = in_list and bool(line)
            result.append("  " * in_list + line.strip())
    lines[:] = result


def _hide_constructor(app: Sphinx, what: str, name: str, *others: Any) -> tuple[str, None] | None:
    return ("", None) if what == "class" and name.rpartition(".")[2] in MADE_BY_TORSOR else None


def _skip_internal(app: Sphinx, what: str, name: str, value: Any, *others: Any) -> bool | None:
    """Leaves out what is not for users, and what a class inherits from another library."""
    home = getattr(getattr(value, "fget", value), "__module__", None) or ""
    return True if name in INTERNAL or home.startswith("gymnasium") else None
