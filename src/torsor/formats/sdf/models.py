"""Makes a model of one of an SDF file's top models, with those that the world's joints tie to it."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.formats.extensions import SELF_COLLISION, TRUE_NAME
from torsor.formats.sdf.frames import Frames, Item, Scope
from torsor.formats.sdf.gearing import Gearboxes, read_mimic
from torsor.formats.sdf.joints import Drawn, read_give, read_joint, read_type
from torsor.formats.sdf.links import LinkReader
from torsor.formats.sdf.schema import unread
from torsor.formats.sdf.self_collision import Exclusions, read_exclusions
from torsor.formats.sdf.sensors import End, InJoint, InLink, SensorReader
from torsor.formats.sdf.values import flag, given
from torsor.formats.spanning_tree import Groups, Linkage, ends
from torsor.model import Coupling, Frame, Joint, Link, Model
from torsor.model.description import GRAVITY, WORLD
from torsor.model.give import RIGID, Give, with_give
from torsor.model.sensors import Touched
from torsor.model.topology import by_name
from torsor.names import Names
from torsor.spatial import inverse

CUT_HERE = "physics/simbody/must_be_loop_joint"
_SLIGHT = 1e-4  # In metres. Files give joints a tiny <cfm> only to help ODE's solver, and that is worth no coordinate.


class Assembly:
    """Makes one robot of several models.

    `members` are top models, and then the world's joints on them. Poses are in the first model's frame.
    """

    def __init__(self, frames: Frames, members: Sequence[Item]) -> None:
        self.top = members[0]
        self._frames = frames
        self._scope = self.top.inner or frames.world
        self._items = [item for top in members for item in (top, *(top.inner.walk() if top.inner else ()))]
        self._links = [item for item in self._items if item.kind == "link"]
        self._joints = [item for item in self._items if item.kind == "joint"]
        self._findings: list[Finding] = []

    @property
    def has_links(self) -> bool:
        return bool(self._links)

    @property
    def is_kinematic(self) -> bool:
        """Whether it moves only as it is told."""
        return all(flag(item.element, "kinematic") and not item.scope.is_static for item in self._links)

    @property
    def has_torsors_rules(self) -> bool:
        """Whether any of its models says in Torsor's terms which links collide."""
        return any(item.element.find(SELF_COLLISION) for item in self._items)

    def self_colliding(self) -> set[str]:
        ruled = {item.inner for item in self._items if item.element.find(SELF_COLLISION)}
        asking = (i for i in self._links if i.scope in ruled or flag(i.element, "self_collide", i.scope.self_collide))
        return set(map(self._name, asking))

    def full_names(self, kind: str) -> dict[str, str]:
        """What the world calls each "link" or "joint", by the model's name for it."""
        return {self._name(item): item.name for item in self._items if item.kind == kind}

    def initial_positions(self) -> dict[str, float]:
        found = ((item, given(item.element, "axis/initial_position")) for item in self._joints)
        return {self._name(item): position.values(1)[0] for item, position in found if position}

    def remarks(self) -> Iterator[Finding]:
        """The findings on its files and their elements, whatever is made of them."""
        for item in self._items:
            if item.inner is not None:
                yield from unread(item.element)
                if item.include is not None:
                    yield from (*unread(item.include), *item.inner.document.findings)

    def model(self, *, mimic: bool) -> Model:
        self._findings = list(self.remarks())
        drawn = {item: self._drawn(item) for item in self._joints}
        joints, welded = self._read_joints(drawn, mimic)
        gives = {self._name(item): read_give(item.element, self._frames.step) for item in self._joints}
        gives = {joint.name: gives[joint.name] for joint in joints if gives.get(joint.name, Give()) != Give()}
        held = Groups(ends(joint) for joint in joints if joint.type == "fixed" and joint.name not in gives)
        reader = LinkReader(self._frames, self._findings)
        ground = held.of(WORLD)
        links = [reader.read(i, self._name(i), can_move=held.of(self._name(i)) != ground) for i in self._links]
        by_name(links)
        poses = {WORLD: np.eye(4)} | {self._name(item): self._pose(item) for item in self._links}
        couplings = list(self._read_gearboxes(drawn, joints, welded))
        needed = {name for coupling in couplings for name in coupling.terms}
        needed |= {joint.mimic.leader for joint in joints if joint.mimic}
        needed |= {self._name(item) for item in self._joints if item.element.find("sensor")}
        cut = {self._name(item) for item in self._joints if flag(item.element, CUT_HERE)}
        linkage = Linkage(links, poses, joints, needed, cut, self._link(self.top), self._felt(gives, joints, links))
        sensing = self._read_sensors(linkage, reader)
        exclusions = self._read_exclusions(linkage)
        model = Model(
            self.top.name,
            tuple(linkage.links.values()),
            tuple(linkage.joints),
            frames=tuple(self._read_frames(linkage)),
            loops=(*linkage.loops, *couplings),
            sensors=tuple(sensing.sensors),
            cameras=tuple(sensing.cameras),
            excluded=(*linkage.excluded, *(pair for each in exclusions for pair in each.pairs)),
            exclude_overlaps=not exclusions or any(each.overlaps for each in exclusions),
            placement=poses[WORLD],
            findings=tuple(dict.fromkeys((*self._findings, *linkage.findings))),
        )
        return with_give(model, linkage.gives)

    def _felt(self, gives: dict[str, Give], joints: list[Joint], links: list[Link]) -> dict[str, Give]:
        """The gives by which the whole model's weight would move a joint more than slightly within a second."""
        weight = -GRAVITY[2] * sum(link.mass for link in links)
        felt = {}
        for joint in (joint for joint in joints if joint.name in gives):
            springs = gives[joint.name]
            give = Give(*(own if weight > _SLIGHT * (own.stiffness + own.damping) else RIGID for own in springs))
            if give != Give():
                felt[joint.name] = give
            else:
                message = f"its <cfm> gives under {1000 * _SLIGHT:g} mm to the whole model's weight, so it is rigid."
                self._findings.append(joint.finding("info", "rigid", message))
        return felt

    def _name(self, item: Item) -> str:
        true_name = item.kind != "model" and item.element.get(TRUE_NAME)
        return (item.scope.prefix + true_name if true_name else item.name).removeprefix(self._scope.prefix)

    def _prefix(self, scope: Scope) -> str:
        return scope.prefix.removeprefix(self._scope.prefix)

    def _link(self, item: Item | None) -> str:
        link = self._frames.carrier(item)
        return WORLD if link is None else self._name(link)

    def _pose(self, item: Item | None) -> Array:
        return self._frames.pose(item, self._scope)

    def _drawn(self, joint: Item) -> Drawn:
        return Drawn(
            parent=self._link(self._frames.end(joint, "parent")),
            child=self._link(self._frames.end(joint, "child")),
            pose=self._pose(joint),
            frame=lambda name, user: self._pose(self._frames.find(joint.scope, name, user)),
            version=joint.scope.document.version,
            step=self._frames.step,
        )

    def _read_joints(self, drawn: dict[Item, Drawn], mimic: bool) -> tuple[list[Joint], Groups]:
        """Reads the joints, with one to the world for each static or kinematic link.

        Also gives the groups of links that are welded together.
        """
        static = {self._name(i): i for i in self._links if i.scope.is_static or i.element.get("name") == WORLD}
        for item in (item for item in self._links if flag(item.element, "kinematic") and not item.scope.is_static):
            static[self._name(item)] = item
            self._findings.append(item.element.finding("info", "kinematic", "no force moves it, so it is fixed."))
        read = {}
        for item, place in drawn.items():
            if all(link in static or link == WORLD for link in (place.parent, place.child)):
                self._findings.append(
                    item.element.finding("info", "ignored", "its links are static, so it is left out.")
                )
            elif read_type(item.element) != "gearbox":
                read[item] = read_joint(item.element, self._name(item), place, self._findings)
        joints = by_name(read.values())
        written = {item.name: joint for item, joint in read.items()}
        for item, joint in read.items() if mimic else ():
            if follows := read_mimic(item.element, item.scope.prefix, joint, written, self._findings):
                joints[joint.name] = dataclasses.replace(joint, mimic=follows)
        names = Names(joints)
        for link, item in static.items():
            if link != WORLD:
                name = names.new(f"{link}_static")
                joints[name] = Joint(name, "fixed", WORLD, link, file=item.element.file, line=item.element.line)
        return list(joints.values()), Groups(ends(joint) for joint in joints.values() if joint.type == "fixed")

    def _read_gearboxes(self, drawn: dict[Item, Drawn], joints: list[Joint], welded: Groups) -> Iterator[Coupling]:
        gearboxes = Gearboxes(joints, welded)
        for item, place in drawn.items():
            if item.element.get("type") == "gearbox":
                body = given(item.element, "gearbox_reference_body")
                reference = self._link(self._frames.find(item.scope, body.text, body)) if body else WORLD
                if coupling := gearboxes.read(item.element, self._name(item), place, reference, self._findings):
                    yield coupling

    def _read_frames(self, linkage: Linkage) -> Iterator[Frame]:
        """Every frame, joint and nested model, unless a link has its name."""
        taken = set(linkage.links)
        for item in sorted(self._items[1:], key=lambda item: item.kind != "frame"):
            name = self._name(item)
            link = self._link(item)
            is_merged = item.inner is not None and item.inner.prefix == item.scope.prefix
            if name not in taken and link in linkage.links and not is_merged:
                taken.add(name)
                pose = inverse(linkage.poses[link]) @ self._pose(item)
                yield Frame(name, link, pose, file=item.element.file, line=item.element.line)

    def _read_sensors(self, linkage: Linkage, links: LinkReader) -> SensorReader:
        reader = SensorReader(self._findings, active=True)
        hung = {joint.name: joint for joint in linkage.joints}
        for item in (item for item in (*self._links, *self._joints) if item.element.find("sensor")):
            mount: InLink | InJoint
            if item.kind == "link":
                mount = self._in_link(item, links.collisions[item])
            elif joint := hung.get(self._name(item)):
                mount = self._in_joint(item, joint, linkage)
            else:
                continue
            for element in item.element.find_all("sensor"):
                reader.read(element, mount, self._prefix(item.scope))
        return reader

    def _in_link(self, item: Item, collisions: list[str]) -> InLink:
        on = self._name(item)

        def shapes_called(name: str) -> list[Touched]:
            return [Touched(on, k) for k, own in enumerate(collisions) if own == name]

        return InLink(on, functools.partial(self._frames.placed, link=item), len(collisions), shapes_called)

    def _in_joint(self, item: Item, joint: Joint, linkage: Linkage) -> InJoint:
        X_MF = inverse(linkage.poses[joint.child])

        def end(role: str) -> End:
            link = self._frames.carrier(self._frames.end(item, role))
            return End(self._link(link), X_MF @ linkage.poses[self._link(link)], X_MF @ self._pose(link))

        return InJoint(
            joint.name,
            functools.partial(self._frames.placed, link=item),
            X_MF @ self._pose(item),
            end("parent"),
            end("child"),
            is_fixed=joint.type == "fixed" and joint.name not in linkage.gives,
            is_reversed=joint.name in linkage.reversed,
        )

    def _read_exclusions(self, linkage: Linkage) -> list[Exclusions]:
        """Those of each of its models that Torsor wrote."""
        return [
            read_exclusions(element, self._prefix(item.inner), linkage.links, self._findings)
            for item in self._items
            if item.inner and (element := item.element.find(SELF_COLLISION))
        ]
