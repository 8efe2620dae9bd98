"""The pairs of links to write as <exclude>. MuJoCo passes over fewer pairs of its own accord than Torsor does."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from torsor.errors import TorsorError
from torsor.formats.losses import Losses
from torsor.formats.overlapping_links import overlapping_links
from torsor.formats.spanning_tree import Groups, ends
from torsor.model import Loop, Model
from torsor.model.description import WORLD


def excluded_pairs(model: Model, losses: Losses) -> tuple[tuple[str, str], ...]:
    """The model's root is the world. One that came from MJCF has MuJoCo's rules already, and gets only its own."""
    pairs = list(model.excluded)
    if model.exclude_overlaps:
        pairs += _joined(model)
        try:
            pairs += overlapping_links(model)
        except TorsorError:  # A mesh cannot be read, which its geom reports.
            instead = "add an <exclude> for any two that overlap and that no joint joins"
            losses.note("rule that links which overlap at neutral never touch", [model.name], instead)
    return tuple({frozenset(pair): pair for pair in pairs}.values())


def _joined(model: Model) -> Iterator[tuple[str, str]]:
    """Across a loop, and across a joint on a fixed base: MuJoCo takes that for the world, where its child would jam."""
    welds = [joint for joint in model.joints if not joint.nv]
    welded = Groups(ends(joint) for joint in welds if joint.parent != WORLD)
    shaped: dict[str, list[str]] = defaultdict(list)
    for link in model.links[1:]:
        shaped[welded.of(link.name)] += [link.name] * bool(link.collisions)
    bases = {welded.of(joint.child) for joint in welds if joint.parent == WORLD}
    ties = [ends(j) for j in model.joints if j.nv and j.type != "floating" and welded.of(ends(j)[0]) in bases]
    ties += ((loop.first, loop.second) for loop in model.loops if isinstance(loop, Loop) and loop.second)
    for first, second in ((welded.of(a), welded.of(b)) for a, b in ties):
        if first != second:
            yield from itertools.product(shaped[first], shaped[second])
