"""Writes api.md from the packages' `__all__` and their docstrings. `make docs` runs it."""

import ast
import functools
import inspect
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torsor
from torsor.simulation.handles import Simulated
from torsor.viewing.browser.live import LiveViewer
from torsor.viewing.browser.replays import Replay

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

Every public name, with the first line of its docstring. `help()` has the rest, and the
[guides](../README.md#manual) have examples. Arguments after `*` are keyword-only. `make docs` writes this page.
"""
HANDED_OUT = {"A simulated robot or body": Simulated, "A viewer": LiveViewer, "A replay": Replay}  # In no `__all__`.
MADE_BY_TORSOR = {
    "Checker",
    "Excitation",
    "Identification",
    "KinematicCalibration",
    "Recording",
    "Robot",
    "Session",
    "Snapshot",
    "Trajectory",
}
MADE_BY_TORSOR |= {"WholeBodyCommand"}  # Their constructors are not public.
INTERNAL = {"traceable", "triangulated", "tried"}  # What one of Torsor's packages asks of another.


class Entry(NamedTuple):
    call: str
    summary: str
    is_callable: bool = True


def sections() -> Iterator[tuple[str, str, list[Entry]]]:
    """A title, a summary and the entries, for each package."""
    homes: dict[int, str] = {}
    for package in reversed(packages(torsor)):  # So that a name that two of them have is described in the inner one.
        homes |= {id(getattr(package, name)): f"{package.__name__}.{name}" for name in package.__all__}
    for package in packages(torsor):
        entries = [entry for name in sorted(package.__all__) for entry in _entries(package, name, homes)]
        yield f"`{package.__name__}`", _summary(package.__doc__), entries
    for title, kind in HANDED_OUT.items():
        yield title, _summary(kind.__doc__), list(_members(kind, ""))


def packages(package: ModuleType) -> list[ModuleType]:
    """It, and every public one within it."""
    values = (getattr(package, name) for name in sorted(package.__all__))
    return [package, *(inner for value in values if inspect.ismodule(value) for inner in packages(value))]


def text() -> str:
    lines = [INTRODUCTION]
    for title, summary, entries in sections():
        lines += [f"## {title}\n", f"{summary}\n", "| Name | What |", "|---|---|"]
        lines += ["| `{}` | {} |".format(*(cell.replace("|", r"\|") for cell in entry[:2])) for entry in entries]
        lines += [""]
    return "\n".join(lines)


def _entries(package: ModuleType, name: str, homes: dict[int, str]) -> Iterator[Entry]:
    value = getattr(package, name)
    if inspect.ismodule(value):
        return
    if not callable(value):
        yield Entry(name, _summary(_text_after(package, name)), is_callable=False)
    elif (home := homes[id(value)]) != f"{package.__name__}.{name}":
        yield Entry(name, f"The same as `{home}`.")
    elif inspect.isclass(value):
        is_generated = (value.__doc__ or "").startswith(f"{value.__name__}(")  # As a dataclass's is, if it has none.
        yield Entry(name + _constructor(value), "" if is_generated else _summary(value.__doc__))
        yield from _members(value, name)
    else:
        yield Entry(name + _signature(value), _summary(value.__doc__))


def _members(kind: type, name: str) -> Iterator[Entry]:
    """Methods and properties, with those of Torsor's own base classes. Properties that need no words share a row."""
    bases = [base for base in reversed(kind.__mro__) if base.__module__.startswith("torsor")]
    members = {key: value for base in bases for key, value in vars(base).items() if _is_public(key)}
    plain = []
    for key, value in sorted(members.items()):
        if isinstance(value, property | functools.cached_property):
            if value.__doc__:
                yield Entry(f"{name}.{key}", _summary(value.__doc__), is_callable=False)
            else:
                plain.append(key)
        elif inspect.isfunction(value) or isinstance(value, classmethod | staticmethod):
            method = getattr(kind, key)
            yield Entry(f"{name}.{key}{_signature(method)}", _summary(inspect.getdoc(method)))
        elif type(value).__module__.startswith("torsor") and inspect.isdatadescriptor(value):
            plain.append(key)
    if plain:
        yield Entry(f"{name}." + "`, `.".join(plain), "", is_callable=False)


def _is_public(name: str) -> bool:
    return name[0] != "_" and name not in INTERNAL


def _constructor(kind: type) -> str:
    return "" if issubclass(kind, Exception) or kind.__name__ in MADE_BY_TORSOR else _signature(kind)


def _signature(function: Any) -> str:
    """With no annotations, which are long and differ between versions of Python."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self" and _is_public(p.name)]
    signature = str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))
    return re.sub(r"<(?:class ')?([\w.]+)[^>]*>", r"\1", signature).replace("=factory", "=...")


def _summary(docstring: str | None) -> str:
    return " ".join((docstring or "").strip().split("\n\n")[0].split())


def _text_after(module: ModuleType, name: str) -> str:
    """A constant's docstring, which is only in the source."""
    body = ast.parse(inspect.getsource(module)).body
    for statement, following in itertools.pairwise(body):
        if re.match(rf"{name}\b", ast.unparse(statement)) and isinstance(following, ast.Expr):
            return ast.literal_eval(following.value)
    return ""


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
