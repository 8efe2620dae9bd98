"""MJCF's <attach> and <replicate>. Each becomes a <frame> of renamed copies, and what refers to those is copied too."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from torsor.formats.mjcf.compiler import Compiler
from torsor.formats.mjcf.values import by_name, named, whole
from torsor.formats.xml.parser import Element
from torsor.formats.xml.writer import exact
from torsor.limits import MAX_MJCF_COPIES
from torsor.spatial import quaternions

Key = tuple[str, str]  # A kind and a name.

_REFERRING = ("tendon", "actuator", "equality", "contact", "sensor")  # Each refers only to those before it.
SECTIONS = ("asset", *_REFERRING, "keyframe")
_ASSETS = ("mesh", "hfield", "material")
_REFERENCES = {
    attribute: kind
    for kind, attributes in {
        "joint": "joint joint1 joint2 jointinparent",
        "body": "body body1 body2 subtree1 subtree2 target",
        "site": "site site1 site2 refsite cranksite slidersite sidesite",
        "geom": "geom geom1 geom2",
        "tendon": "tendon tendon1 tendon2",
        "actuator": "actuator",
    }.items()
    for attribute in attributes.split()
}
_SAME_KIND = {"freejoint": "joint", "xbody": "body"}


class Document(NamedTuple):
    root: Element
    world: Element
    sections: dict[str, list[Element]]  # The elements in all the sections of each tag.


class Copier:
    def __init__(self) -> None:
        self._left = MAX_MJCF_COPIES

    def attach(self, element: Element, source: Document, target: Document) -> None:
        prefix = element.get("prefix") or ""
        is_own = source is target
        kind = next((kind for kind in ("body", "frame") if element.get(kind)), None)
        if kind is None and is_own:
            raise element.error('<attach> needs a "model", a "body" or a "frame".')
        parts = source.world.children
        if kind is not None:
            candidates = [part for part in self._walk(element, [source.world]) if part.tag == kind]
            parts = [named(element, kind, kind, by_name(candidates, kind))]
        inside, referring = self._with_referrers(element, parts, source)
        assets = [] if is_own else [asset for asset in source.sections["asset"] if asset.tag in _ASSETS]
        inside |= {(asset.tag, asset.get("name") or "") for asset in assets}

        def copies(originals: Iterable[Element]) -> list[Element]:
            return self._copies(element, originals, inside, prefix=prefix)

        element.tag, element.attributes, element.children = "frame", {}, copies(parts)
        target.sections["asset"] += copies(assets)
        for section, items in referring.items():
            target.sections[section] += copies(item for item in items if is_own or _all_inside(item, inside))
        for key in [] if is_own else source.sections["keyframe"]:
            target.sections["keyframe"] += copies([key])
            target.sections["keyframe"][-1].children = copies(p for p in key.children if _all_inside(p, inside))

    def replicate(self, element: Element, compiler: Compiler, document: Document) -> None:
        count = whole(element, "count", 0)
        separator = element.attributes.get("sep", "")
        if count < 1:
            raise element.error('<replicate> needs a "count" of 1 or more.')
        self._spend(element, count)
        parts = element.children
        position = np.zeros(3)
        offset, angles = (np.array(element.vector(name, (0.0, 0.0, 0.0))) for name in ("offset", "euler"))
        inside, referring = self._with_referrers(element, parts, document)
        for section, items in referring.items():
            originals = set(items)
            document.sections[section] = [item for item in document.sections[section] if item not in originals]
        element.tag = "frame"
        element.attributes = {}
        element.children = []
        turns = compiler.from_euler(np.outer(range(count), angles))  # MuJoCo multiplies the angles, and not the turns.
        for index, (R, quaternion) in enumerate(zip(turns, quaternions.from_matrix(turns), strict=True)):
            suffix = f"{separator}{index:0{len(str(count))}}"
            placed = {"pos": exact(position), "quat": exact(quaternion)}
            frame = Element("frame", placed, element.file, element.line, element)
            frame.children = self._copies(element, parts, inside, suffix=suffix)
            element.children.append(frame)
            for section, items in referring.items():
                document.sections[section] += self._copies(element, items, inside, suffix=suffix)
            for key in [] if index else document.sections["keyframe"]:  # An attached model's keys set the first.
                key.children = self._copies(element, key.children, inside, suffix=suffix)
            position = position + R @ offset

    def _with_referrers(
        self, cause: Element, parts: list[Element], document: Document
    ) -> tuple[set[Key], dict[str, list[Element]]]:
        """The names in these parts of the tree, and by section what refers to any of them."""
        inside = {(_SAME_KIND.get(e.tag, e.tag), name) for e in self._walk(cause, parts) if (name := e.get("name"))}
        referring = {}
        for section in _REFERRING:
            referring[section] = [
                item
                for item in document.sections[section]
                if any(key in inside for part in self._walk(cause, [item]) for _, key in _references(part))
            ]
            inside |= {(section, name) for item in referring[section] if (name := item.get("name"))}
        return inside, referring

    def _copies(
        self, cause: Element, originals: Iterable[Element], inside: set[Key], prefix: str = "", suffix: str = ""
    ) -> list[Element]:
        """Deep copies, with new names and with their references to what is `inside` following those."""
        copies: list[Element] = []
        waiting = [(original, cause, copies) for original in originals][::-1]
        while waiting:
            original, parent, siblings = waiting.pop()
            self._spend(cause, 1)
            copy = Element(original.tag, dict(original.attributes), original.file, original.line, parent)
            if name := original.get("name"):
                copy.attributes["name"] = prefix + name + suffix
            assets = ((kind, (kind, name)) for kind in _ASSETS if (name := original.get(kind)))
            for attribute, key in (*_references(original), *assets):
                if key in inside:
                    copy.attributes[attribute] = prefix + key[1] + suffix
            siblings.append(copy)
            waiting += ((child, copy, copy.children) for child in reversed(original.children))
        return copies

    def _walk(self, cause: Element, parts: list[Element]) -> list[Element]:
        elements = [element for part in parts for element in part.walk()]
        self._spend(cause, len(elements))
        return elements

    def _spend(self, cause: Element, count: int) -> None:
        self._left -= count
        if self._left < 0:
            raise cause.error(f"<replicate> and <attach> go past the limit of {MAX_MJCF_COPIES:,} elements.")


def _references(element: Element) -> Iterator[tuple[str, Key]]:
    for attribute, value in element.attributes.items():
        kind = _REFERENCES.get(attribute)
        if attribute in ("objname", "refname"):
            kind = element.get(attribute[:3] + "type")
        if kind:
            yield attribute, (_SAME_KIND.get(kind, kind), value.strip())


def _all_inside(item: Element, inside: set[Key]) -> bool:
    keys = (key for part in item.walk() for _, key in _references(part))
    return all(key in inside or key == ("body", "world") for key in keys)
