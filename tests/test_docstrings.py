"""Everything public is in the API reference, and has a description there."""

import ast
import functools
import inspect
import itertools
import pkgutil
import re
import sys

import pytest

import torsor as ts
from tests.manual import ROOT

REFERENCE = "".join(file.read_text(encoding="utf-8") for file in sorted(ROOT.glob("docs/reference/api/*.rst")))


def packages(package=ts):
    """A package, and every public one within it."""
    values = (getattr(package, name) for name in package.__all__)
    return [package, *(inner for value in values if inspect.ismodule(value) for inner in packages(value))]


def assigned(statement):
    """The names that a statement gives a value or a type, as `x` or as `self.x`."""
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return []
    parts = (part for target in targets for part in getattr(target, "elts", [target]))
    return [text.removeprefix("self.") for text in map(ast.unparse, parts) if re.fullmatch(r"(self\.)?\w+", text)]


def with_docstrings(body):
    """The names of the attributes that a string follows, which is where Sphinx looks."""
    pairs = itertools.pairwise(body)
    described = (first for first, then in pairs if isinstance(then, ast.Expr) and isinstance(then.value, ast.Constant))
    return {name for statement in described for name in assigned(statement)}


@functools.cache
def body_of(module):
    return ast.parse(inspect.getsource(sys.modules[module])).body


def bare_members(kind):
    """A field, unlike a method or a property, may be described in its class's docstring, as `x` or on a line "x: "."""
    names = set()
    described = set()
    for base in (base for base in kind.__mro__ if base.__module__.startswith("torsor")):
        body = next(node.body for node in body_of(base.__module__) if getattr(node, "name", None) == base.__name__)
        methods = {node.name: node for node in reversed(body) if isinstance(node, ast.FunctionDef)}
        setup = list(ast.walk(methods["__init__"])) if "__init__" in methods else []
        own = {name for node in setup for name in assigned(node) if f"self.{name}" in ast.unparse(node).split("=")[0]}
        fields = own | {name for node in body for name in assigned(node)}
        names |= fields | set(methods)
        described |= with_docstrings(body) | {name for name, node in methods.items() if ast.get_docstring(node)}
        described |= with_docstrings(methods["__init__"].body) if setup else set()
        said = " ".join(itertools.chain(*re.findall(r"`([^`]*)`|^ *([\w, ]+): ", base.__doc__ or "", re.MULTILINE)))
        described |= set(re.findall(r"\w+", said)) - set(methods)
    made = {name for name in names if isinstance(own := getattr(kind, name, None), property) and own.__doc__}
    return sorted(name for name in names - described - made if not name.startswith("_"))


def undescribed(value):
    """The names of what has no description, in a function or a class."""
    is_bare = not value.__doc__ or value.__doc__.startswith(f"{value.__name__}(")  # A dataclass makes up such a one.
    members = bare_members(value) if inspect.isclass(value) else []
    return [value.__name__] * is_bare + [f"{value.__name__}.{name}" for name in members]


def test_the_reference_has_every_public_package():
    assert set(re.findall(r"automodule:: (.*)", REFERENCE)) == {package.__name__ for package in packages()}


@pytest.mark.parametrize("package", packages(), ids=lambda package: package.__name__)
def test_every_public_name_and_each_of_its_members_has_a_description(package):
    public = {name: getattr(package, name) for name in package.__all__}
    constants = {name for name, value in public.items() if not (callable(value) or inspect.ismodule(value))}
    bare = [name for value in filter(callable, public.values()) for name in undescribed(value)]
    assert bare + sorted(constants - with_docstrings(body_of(package.__name__))) == []


def test_every_returned_object_and_each_of_its_members_has_a_description():
    kinds = list(map(pkgutil.resolve_name, re.findall(r"autoclass:: (.*)", REFERENCE)))
    assert kinds
    assert [name for kind in kinds for name in undescribed(kind)] == []
