"""Lays out the sensors: their channels, their kernels, the contacts that they count and the shapes that they see."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from torsor.collision.arrangement import Arrangement
from torsor.collision.broadphase.colliders import NONE
from torsor.collision.geoms.from_shapes import prepare
from torsor.collision.link_geoms import Shaped, shaped
from torsor.compiler import Int32, Vec, zeros
from torsor.compiler.lang.memory import span, table
from torsor.model import Geometry
from torsor.model.scene import Body, Scene, Thing, links_among
from torsor.model.sensors import CONTACT_DATA, OF_RAYS, REDUCTIONS, Touched
from torsor.simulation.build.collider_sets import ColliderSets
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.engine.sim_model import ContactQuery, Mechanism, RaySensor, Sensor, SimModel, SummaryQuery
from torsor.simulation.sensors.contact_readings import LOAD
from torsor.simulation.sensors.ideal_readings import sensor_kernel
from torsor.simulation.sensors.mounting import UNTRACED, Mounted, mounted, summarized_links


class SensorLayout:
    """Fills in a `SimModel`'s sensors. Those of one thing are side by side, since its kernel writes them all.

    The channels that it does not write come last. `drawn` has the shapes that a "rangefinder" sees, if there is one.
    """

    def __init__(
        self, sim_model: SimModel, entities: Mapping[str, EntityLayout], scene: Scene, arrangement: Arrangement
    ) -> None:
        self._things = {thing.name: thing for thing in scene.things}
        self._arrangement = arrangement
        self._entities = entities
        self._held = list[Any]()  # What the model points to.
        by_thing: dict[str, list[Mounted]] = {}
        for sensor in scene.sensors:
            each = mounted(sensor, self._things)
            by_thing.setdefault(each.thing, []).append(each)
        for group in by_thing.values():
            group.sort(key=lambda each: each.sensor.type in UNTRACED)
        self.sensors = {each.sensor.name: each for group in by_thing.values() for each in group}
        self.probes = sorted({s.reference for s in self.sensors.values() if s.reference and s.reference[0] != s.thing})
        by_thing |= {thing: [] for thing, _ in self.probes if thing not in by_thing}
        self.channels: dict[str, slice] = {}
        self.width = self.tallies = 0
        sensing = zeros(Mechanism, len(by_thing))
        rows = list[Any]()
        for row, (name, group) in zip(sensing, by_thing.items(), strict=True):
            entities[name].describe(row)
            self._held.append(sensor_kernel(entities[name], group, self.probes))
            row["read_sensors"], row["sensors"] = self._held[-1].address, (len(rows), len(rows) + len(group))
            row["probes"] = (
                sum(thing < name for thing, _ in self.probes),
                sum(thing <= name for thing, _ in self.probes),
            )
            first = self.width
            rows += [self._row(each, sim_model["h"]) for each in group]
            row["channels"] = first, self.width
        sim_model["sensing"], sim_model["sensors"] = sensing, table(Sensor, rows)
        self.drawn = None
        if any(sensor.type == "rangefinder" for sensor in scene.sensors):
            mounts = [entity.mount(link) for entity in entities.values() for link in entity.links]
            self.drawn = Arrangement(list(map(_seen, scene.things)), mounts)
        casting = [(s, each) for s, each in enumerate(self.sensors.values()) if each.sensor.type in OF_RAYS]
        sim_model["ray_sensors"] = table(RaySensor, [(s, *self._rays(each)) for s, each in casting])
        self._lay_out_queries(sim_model)

    def _row(self, each: Mounted, dt: float) -> tuple[Any, ...]:
        sensor = each.sensor
        channels = self.width, self.width + len(each.labels)
        self.channels[sensor.name], self.width = slice(*channels), channels[1]
        period = max(round(min(sensor.period / dt, 2.0**62)), 1)
        return channels, period, sensor.cutoff, sensor.type == "contact_summary"

    def _rays(self, each: Mounted) -> tuple[Any, ...]:
        """Rays pass through the cluster that they look out of, but not its ground. A height scan's pass its robot."""
        sensor, entity = each.sensor, self._entities[each.thing]
        arrangement = self.drawn if sensor.type == "rangefinder" and self.drawn else self._arrangement
        links = entity.spans["links"]
        colliders = arrangement.colliders
        cluster = links.start + arrangement.parts[links.start + entity.links.index(each.link)].cluster
        is_own = colliders["all"]["filter"]["cluster"] == cluster
        is_own[: colliders["planes"]] = False
        if sensor.pattern is not None:
            is_own &= np.array([not geom["rows"] for geom in arrangement.geoms], bool)
        if sensor.type == "height_scan":
            is_of_robot = (links.start <= arrangement.links) & (arrangement.links < links.stop)
            is_own |= is_of_robot & (colliders["all"]["frame"] != NONE)
        seen = arrangement.ray_filter(links_among(self._things, sensor.exclude), is_own)
        pattern = zeros(Vec, 0) if sensor.points is None else sensor.points
        if sensor.type in ("range", "lidar"):
            ways = np.eye(3)[2:] if sensor.directions is None else sensor.directions
            pattern = np.hstack([sensor.min_distance * ways, ways]).reshape(-1, 3)
        self._held += [seen, pattern]
        return OF_RAYS.index(sensor.type), sensor.max_distance, seen.address, span(pattern, Vec)

    def _lay_out_queries(self, sim_model: SimModel) -> None:
        queries, summaries, sides = list[Any](), list[Any](), list[int]()
        colliders = ColliderSets(self._entities, self._arrangement)
        starts: dict[Any, int] = {}  # Sensors on one link share their sides.
        for s, each in enumerate(self.sensors.values()):
            sensor = each.sensor
            if sensor.chooses_contacts:
                own = (Touched(self._entities[each.thing].scoped(each.link)),) if sensor.own is None else sensor.own
                if (own, sensor.other) not in starts:
                    starts[own, sensor.other] = len(sides)
                    sides += (colliders.of(own) + 2 * colliders.of(sensor.other)).tolist()
                first = starts[own, sensor.other]
                zone = () if sensor.zone is None else prepare(sensor.zone).geoms
                self._held += zone
                data = sum(1 << k for k, name in enumerate(CONTACT_DATA) if name in sensor.data)
                choice = (first, first + len(self._arrangement.links)), bool(zone), zone[0].address if zone else 0
                reduction = LOAD if sensor.type == "contact" else REDUCTIONS.index(sensor.reduce)
                queries.append((s, *choice, sensor.type == "touch", data, sensor.count, reduction))
            elif sensor.type == "contact_summary":
                links = [self._arrangement.index[link] for link in summarized_links(sensor, self._things)]
                rows = np.zeros(len(self._arrangement.parts), int)
                rows[links] = 1 + np.arange(len(links))
                summaries.append((s, len(sides), (self.tallies, self.tallies + len(links))))
                sides += (2 * rows[self._arrangement.links] + colliders.of(sensor.other)).tolist()
                self.tallies += len(links)
        sim_model["summaries"] = table(SummaryQuery, summaries)
        sim_model["contact_queries"], sim_model["sides"] = table(ContactQuery, queries), table(Int32, sides)


def _seen(thing: Thing) -> Shaped:
    """A thing's shapes that are not wholly transparent, whether or not they collide. Each link is its own cluster."""

    def opaque(shapes: Iterable[Geometry]) -> tuple[Geometry, ...]:
        return tuple(g for g in dict.fromkeys(shapes) if g.color is None or g.color[3] > 0)

    if isinstance(thing, Body):
        shapes = shaped(thing._replace(shapes=opaque((*thing.shapes, *thing.drawn)), decompose=True))
    else:
        links = tuple(dataclasses.replace(k, collisions=opaque(k.collisions + k.visuals)) for k in thing.model.links)
        shapes = shaped(thing._replace(model=dataclasses.replace(thing.model, links=links), decompose=True))
    return shapes._replace(parts=[part._replace(cluster=k) for k, part in enumerate(shapes.parts)])
