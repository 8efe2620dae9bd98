"""The frames of an SDF file: their nested names, where each is, and which link carries it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from torsor.arguments import Array
from torsor.errors import ModelError, quoted, suggestion
from torsor.findings import Finding
from torsor.formats.ode_springs import USUAL_STEP
from torsor.formats.sdf.documents import Document, through
from torsor.formats.sdf.values import flag, read_pose, read_step, switch, text
from torsor.formats.xml.parser import Element
from torsor.limits import MAX_NESTING
from torsor.model.description import WORLD
from torsor.model.scene import SEPARATOR
from torsor.spatial import inverse

OWN_FRAME = "__model__"
_STRICT = (1, 7)  # From this version on, frames have a meaning and their names must be right.


@dataclass(eq=False)
class Item:
    """A link, a joint, a frame or a model. `name` is its full one, and `pose` is in the frame of its scope."""

    name: str
    element: Element
    scope: "Scope"
    pose: Array = field(default_factory=lambda: np.eye(4))
    inner: "Scope | None" = None  # A model's.
    include: Element | None = None  # What brought a model in.

    @property
    def kind(self) -> str:
        return self.element.tag


@dataclass(eq=False)
class Scope:
    """The world, or a model. A merged model has the prefix of what it is merged into, and a frame of its own."""

    element: Element
    document: Document
    prefix: str = ""
    owner: Item | None = None
    is_static: bool = False
    self_collide: bool = False
    items: list[Item] = field(default_factory=list)

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = None if scope.owner is None else scope.owner.scope

    def walk(self) -> Iterator[Item]:
        for item in self.items:
            yield item
            if item.inner is not None:
                yield from item.inner.walk()


class Frames:
    """The frames of a file.

    `None` stands for the world's frame. `missing` has the errors of the world's includes that were not found.
    """

    def __init__(self, world: Element, document: Document) -> None:
        self.world = Scope(world, document)
        self.missing: list[ModelError] = []
        self.findings: list[Finding] = []
        self._named: dict[str, Item] = {}
        self._repeats: Counter[str] = Counter()
        self._carriers: dict[Item | None, Item | None] = {None: None}
        self._fill(self.world)

    @cached_property
    def step(self) -> float:
        """The world's step, or else Gazebo's usual one. A fault in it is an error only for whoever reads the world."""
        try:
            return read_step(self.world.element) or USUAL_STEP
        except ModelError:
            return USUAL_STEP

    def find(self, scope: Scope, name: str, user: Element) -> Item | None:
        """Finds a frame by its name.

        Gazebo Classic also takes names from further out, such as "robot::arm" inside "robot".
        """
        if name == WORLD and scope.prefix + name not in self._named:
            return None
        for outer in scope.outwards() if scope.document.version < _STRICT else (scope,):
            if name == OWN_FRAME:
                return outer.owner
            if item := self._named.get(outer.prefix + name.removesuffix(SEPARATOR + OWN_FRAME)):
                return item
        near = (key.removeprefix(scope.prefix) for key in self._named if key.startswith(scope.prefix))
        raise user.error(
            f'<{user.tag}> names "{name}", which is no link, joint, frame or model. {suggestion(name, near)}'
        )

    def end(self, joint: Item, role: str) -> Item | None:
        """The frame that is its "parent" or its "child"."""
        element = joint.element.find(role)
        if element is None or not element.text:
            raise joint.element.error(f"it needs a <{role}> with the name of a link.")
        return self.find(joint.scope, element.text, element)

    def pose(self, item: Item | None, scope: Scope) -> Array:
        """An item's pose in the frame of a scope."""
        X = np.eye(4)
        while item is not None and item.inner is not scope:
            X = item.pose @ X
            item = item.scope.owner
        return X if item or scope.owner is None else inverse(self.pose(scope.owner, self.world)) @ X

    def placed(self, element: Element, link: Item) -> Array:
        """The pose in a link or a joint of something inside it."""
        if (name := self._relative_to(element, link.scope)) is None:
            return read_pose(element)
        base = self.find(link.scope, name, element.find("pose") or element)
        X: Array = inverse(link.pose) @ self.pose(base, link.scope) @ read_pose(element)
        return X

    def carrier(self, start: Item | None) -> Item | None:
        """The link that it moves with."""
        path: dict[Item, None] = {}
        item = start
        while item is not None and item not in self._carriers and item.kind != "link":
            if item in path:
                raise item.element.error(f"the frames {_cycle(path, item)} are attached to each other in a cycle.")
            path[item] = None
            item = self._attached_to(item)
        link = self._carriers.get(item, item)
        self._carriers |= dict.fromkeys(path, link)
        return link

    def _attached_to(self, item: Item) -> Item | None:
        if item.inner is None:
            name = item.element.get("attached_to") or OWN_FRAME
            return self.end(item, "child") if item.kind == "joint" else self.find(item.scope, name, item.element)
        if name := item.element.get("canonical_link") or "":
            return self.find(item.inner, name, item.element)
        links = [link for link in item.inner.walk() if link.kind == "link"]
        return next((link for link in links if link.scope.prefix == item.inner.prefix), links[0] if links else None)

    def _fill(self, scope: Scope) -> None:
        links = {link.get("name") for link in scope.element.find_all("link")}
        for element in scope.element.children:
            if element.tag == "include":
                self._include(scope, element)
            elif element.tag == "model":
                self._add_model(scope, element, scope.document, None)
            elif element.tag == "frame" and not element.get("name"):
                continue  # Gazebo Classic saves empty ones.
            elif element.tag == "joint" and element.require("name") in links and scope.document.version < _STRICT:
                self._add(Item(f"{scope.prefix}{element.get('name')}_joint", element, scope))
                message = f'a link has its name, so it is "{element.get("name")}_joint", as in Gazebo.'
                self.findings.append(element.finding("info", "renamed", message))
            elif element.tag == "frame":  # A nested model that libsdformat flattened is a frame, "inner::__model__".
                name = element.require("name").removesuffix(SEPARATOR + OWN_FRAME)
                self._add(Item(scope.prefix + name, element, scope))
            elif element.tag == "joint" or (element.tag == "link" and scope.owner):
                self._add(Item(scope.prefix + element.require("name"), element, scope))
        self._resolve(scope)

    def _include(self, scope: Scope, include: Element) -> None:
        document = scope.document.included[include]
        if isinstance(document, ModelError):
            if scope.owner is not None:
                raise document
            self.missing.append(document)
        elif (model := document.root.find("model")) is not None:
            try:
                self._add_model(scope, model, document, include)
            except ModelError as error:
                raise through(include, error) if error.file != include.file else error from None
        elif document.root.find("actor"):
            self.findings.append(include.finding("warning", "unsupported", "an included <actor> is left out."))
        elif not document.root.find("light"):
            raise include.error(f"the included {document.root.file} has no <model>.")

    def _add_model(self, scope: Scope, model: Element, document: Document, include: Element | None) -> None:
        if sum(1 for _ in scope.outwards()) > MAX_NESTING:
            raise model.error(f"models are nested deeper than the limit of {MAX_NESTING}.")
        item = Item(scope.prefix + (text(include, "name") or model.require("name")), model, scope, include=include)
        if is_merged := include is not None and switch(include, "merge"):
            scope.items.append(item)
        else:
            self._add(item)
        is_static = scope.is_static or flag(include, "static", flag(model, "static"))
        prefix = scope.prefix if is_merged else item.name + SEPARATOR
        item.inner = Scope(model, document, prefix, item, is_static, flag(model, "self_collide", scope.self_collide))
        self._fill(item.inner)

    def _add(self, item: Item) -> None:
        """Adds an item's frame. Where a joint has the name of something else, that name is the other's frame."""
        other = self._named.setdefault(item.name, item)
        if other is not item and item.kind == other.kind == "model":
            written = item.name
            while item.name in self._named:
                self._repeats[written] += 1
                item.name = f"{written}_{self._repeats[written] + 1}"
            self._named[item.name] = item
            message = f'another model is called "{written}", so this one is "{item.name}".'
            self.findings.append((item.include or item.element).finding("warning", "repeated", message))
        elif other is not item and "joint" not in (item.kind, other.kind) and item.scope.document.version >= _STRICT:
            raise item.element.error(f'the name "{item.name}" is repeated, first on line {other.element.line}.')
        elif other.kind == "joint" or item.kind == "link":
            self._named[item.name] = item
        item.scope.items.append(item)

    def _resolve(self, scope: Scope) -> None:
        """Works out the poses of its own items. Those inside its models are known already, in their own scopes."""
        done: set[Item] = set()
        for start in scope.items:
            path: dict[Item, Item | None] = {}
            item: Item | None = start
            while item is not None and item not in done:
                if item in path:
                    raise item.element.error(
                        f"the poses of {_cycle(path, item)} are relative to each other in a cycle."
                    )
                path[item] = base = self._base(item)
                item = self._holder(base, item)
            for item, base in reversed(path.items()):
                item.pose = self.pose(base, scope) @ self._written_pose(item)
                if not np.isfinite(item.pose).all():
                    raise item.element.error("its pose is too large to be represented.")
                done.add(item)

    def _holder(self, base: Item | None, user: Item) -> Item | None:
        """The item of the user's scope that is, or has inside it, the frame that its pose is relative to."""
        if base is user.scope.owner:
            return None
        while base is not None and base.scope is not user.scope:
            base = base.scope.owner
        if base is None:
            raise user.element.error("its pose is relative to a frame outside its model.")
        return base

    def _base(self, item: Item) -> Item | None:
        """The frame that its pose is written in."""
        element = item.include if item.include and item.include.find("pose") else item.element
        if item.include is not element and item.include is not None:
            return item.scope.owner
        if (name := self._relative_to(element, item.scope)) is not None:
            return self.find(item.scope, name, element.find("pose") or element)
        if item.kind == "joint":
            return self.end(item, "child") or self.end(item, "parent")
        return self._attached_to(item) if item.kind == "frame" else item.scope.owner

    def _relative_to(self, element: Element, scope: Scope) -> str | None:
        pose = element.find("pose")
        if pose is None or (name := pose.get("relative_to") or pose.get("frame")) is None or not name:
            return None
        is_known = name == OWN_FRAME or scope.prefix + name in self._named or (name == WORLD and not scope.owner)
        if is_known or pose.get("relative_to"):
            return name
        self.findings.append(pose.finding("warning", "ignored", f'there is no frame "{name}" for its <pose> to be in.'))
        return None

    def _written_pose(self, item: Item) -> Array:
        """A model's pose may be written as that of a frame inside it."""
        is_moved = item.include is not None and item.include.find("pose") is not None
        X = read_pose(item.include if is_moved else item.element)
        if item.include and text(item.include, "placement_frame") and not is_moved:
            raise item.include.error("an <include> with a <placement_frame> needs a <pose> for it.")
        if item.inner and (name := text(item.include, "placement_frame") or item.element.get("placement_frame")):
            return X @ inverse(self.pose(self.find(item.inner, name, item.include or item.element), item.inner))
        return X


def _cycle(path: dict[Item, Item | None] | dict[Item, None], repeated: Item) -> str:
    items = list(path)
    return quoted(item.name for item in items[items.index(repeated) :])
