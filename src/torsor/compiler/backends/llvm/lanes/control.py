"""Control flow under masks, in static single assignment form.

Lanes that jump ahead, by a branch, `break`, `continue` or `return`, are *parked* with their variables while the others
go on, and are taken up again where they were bound for. When no lane is left on, the code skips to the nearest place
at which some wait. A uniform jump is the case in which all go at once, and then no select is written.
"""

import itertools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torsor.compiler.backends.llvm.lanes.operands import FALSE, TRUE, LaneBuilder, Operand, Value, common

MASK = "mask"
Values = dict[Any, Value]  # By variable. Besides, the mask is under MASK, and what is parked under a `_Parked`.


class _Parked(NamedTuple):
    region: Hashable
    key: Any


class _Edge(NamedTuple):
    source: str
    values: Values
    tail: list[str]  # Instructions may still be added here, before its jump.
    is_empty: bool  # Whether no lane is on.


@dataclass(eq=False)
class BasicBlock:
    label: str
    edges: list[_Edge] = field(default_factory=list)


class Region(NamedTuple):
    """A stretch of code, at whose `end` lanes can be taken up with these of their variables."""

    name: Hashable
    end: BasicBlock
    keys: tuple[Any, ...]
    is_guarded: bool  # Whether other lanes go on from its end, so that it is never skipped.
    start: Values


class Way(NamedTuple):
    """One side of a branch. A cheap one is run even if no lane takes it."""

    write: Callable[[], None]
    is_cheap: bool


class Flow:
    """A function's blocks, and the values of its variables at the present one."""

    def __init__(self, out: LaneBuilder, values: Values, *, is_eager: bool) -> None:
        self.out = out
        self._is_eager = is_eager  # Whether it is so short that running on with no lane beats asking.
        self.values = values
        self.regions: list[Region] = []
        self._pieces: list[list[str]] = [out.lines]
        self._block: str | None = "entry"  # `None` after a jump, until the next block starts.
        self._labels = itertools.count()
        self._jumps: list[BasicBlock] = []  # Where each edge so far leads, so that they can be taken back.
        self._carried: dict[Hashable, Values] = {}  # For each loop, the kinds of the values that go round it.

    @property
    def mask(self) -> Operand:
        return self.values[MASK][0]

    @mask.setter
    def mask(self, mask: Operand) -> None:
        self.values[MASK] = (mask,)

    @property
    def is_reachable(self) -> bool:
        return self._block is not None

    def lines(self) -> Iterable[str]:
        return itertools.chain.from_iterable(self._pieces)

    # Blocks

    def block(self) -> BasicBlock:
        return BasicBlock(f"b{next(self._labels)}")

    def leave(self, instruction: str, *targets: BasicBlock, is_empty: bool = False) -> None:
        """Ends the present block, if it can be reached."""
        if self._block is not None:
            self._jumps += targets
            for target in targets:
                target.edges.append(_Edge(self._block, self.values.copy(), self.out.lines, is_empty))
            self._new_piece().append(instruction)
            self._block = None

    def jump(self, target: BasicBlock, *, is_empty: bool = False) -> None:
        self.leave(f"br label %{target.label}", target, is_empty=is_empty)

    def branch(self, test: Operand, then: BasicBlock, otherwise: BasicBlock) -> None:
        if test in (TRUE, FALSE):
            self.jump(then if test == TRUE else otherwise)
        else:
            self.leave(f"br i1 {test.name}, label %{then.label}, label %{otherwise.label}", then, otherwise)

    def enter(self, block: BasicBlock, live: Iterable[Any] = ()) -> bool:
        """Starts a block, if anything leads to it. Of the variables that differ there, only the `live` are kept."""
        if not block.edges:
            return False
        self._start(block)
        edges = block.edges
        self.values = edges[0].values if len(edges) == 1 else {}
        full = [edge for edge in edges if not edge.is_empty] or edges
        for key in dict.fromkeys(key for edge in edges for key in edge.values) if len(edges) > 1 else ():
            found = [edge.values.get(key) for edge in edges]
            if found.count(found[0]) == len(found):
                self.values[key] = edges[0].values[key]
            elif isinstance(key, _Parked) or key == MASK or (key in live and key in full[0].values):
                given = [edge.values[key] for edge in (full if key in live else edges) if key in edge.values]
                kinds = [common(list(operands)) for operands in zip(*given, strict=True)]
                self.values[key] = tuple(self._phi(key, k, kind, edges) for k, kind in enumerate(kinds))
        return True

    def _start(self, block: BasicBlock) -> None:
        self._block = block.label
        self._new_piece().append(f"{block.label}:")

    def _new_piece(self) -> list[str]:
        self.out.lines = []
        self._pieces.append(self.out.lines)
        return self.out.lines

    def _phi(self, key: Any, k: int, kind: Operand, edges: list[_Edge], names: tuple[str, ...] = ()) -> Operand:
        """Merges one operand of a value, into new names or these."""
        if not names and all(key in edge.values and edge.values[key][k] == kind for edge in edges):
            return kind
        incoming = [self._on_edge(edge, key, k, kind) for edge in edges]
        names = names or tuple(self.out.new_name() for _ in kind.names)
        for lane, name in enumerate(names):
            sources = ", ".join(f"[{x[lane]}, %{edge.source}]" for x, edge in zip(incoming, edges, strict=True))
            self.out.lines.append(f"{name} = phi {self.out.type_of(kind)} {sources}")
        return kind._replace(names=names)

    def _on_edge(self, edge: _Edge, key: Any, k: int, kind: Operand) -> tuple[str, ...]:
        """An operand as it comes along an edge. If no lane has it there, it is zero."""
        x = edge.values[key][k] if key in edge.values else None
        if x is None or x.is_varying > kind.is_varying:
            return ("zeroinitializer",) * len(kind.names)
        here, self.out.lines = self.out.lines, edge.tail
        names = (self.out.spread(x) if kind.is_varying else x).names
        self.out.lines = here
        return names

    # Regions

    def open(self, name: Hashable, keys: Iterable[Any] = (), *, is_guarded: bool = False) -> Region:
        self.regions.append(Region(name, self.block(), tuple(keys), is_guarded, self.values.copy()))
        return self.regions[-1]

    def park(self, region: Region, lanes: Operand) -> None:
        """Has these lanes wait for a region's end."""
        (waiting,) = self.values.get(_Parked(region.name, MASK), (FALSE,))
        for key in region.keys:
            saved = self.values.get(_Parked(region.name, key), self.values[key])
            self.values[_Parked(region.name, key)] = self.out.select_all(waiting, saved, self.values[key])
        self.values[_Parked(region.name, MASK)] = (self.out.either(waiting, lanes),)

    def go_to_end(self, region: Region) -> None:
        """Sends all the lanes that are on to a region's end."""
        if self.is_reachable:
            self.park(region, self.mask)
            self.skip()

    def skip(self) -> None:
        """Goes on from the nearest place at which any lane may wait, since none is on here."""
        self.mask = FALSE
        for region in reversed(self.regions):
            if region.is_guarded or _Parked(region.name, MASK) in self.values:
                self.arrive(region, is_empty=True)
                return
        self.leave("unreachable")

    def skip_unless_any(self) -> None:
        some, none = self.block(), self.block()
        self.branch(self.out.is_any(self.mask), some, none)
        if self.enter(none):
            self.skip()
        self.enter(some)

    def arrive(self, region: Region, *, is_empty: bool = False) -> None:
        """Jumps to a region's end, and takes up the lanes that wait for it."""
        if not self.is_reachable:
            return
        (waiting,) = self.values.pop(_Parked(region.name, MASK), (FALSE,))
        for key in region.keys if waiting != FALSE else ():
            saved = self.values.pop(_Parked(region.name, key))
            self.values[key] = saved if is_empty else self.out.select_all(waiting, saved, self.values[key])
        self.mask = self.out.either(self.mask, waiting)
        self.jump(region.end, is_empty=is_empty and waiting == FALSE)

    def close(self) -> bool:
        """Ends the innermost region, and says whether its end can be reached."""
        region = self.regions[-1]
        self.arrive(region)
        self.regions.pop()
        are_all_back = all(_waiting(edge.values) == _waiting(region.start) for edge in region.end.edges)
        for edge in region.end.edges if are_all_back else ():
            edge.values[MASK] = region.start[MASK]
        if not self.enter(region.end, region.keys):
            return False
        if not (are_all_back or region.is_guarded or self._is_eager):
            self.skip_unless_any()
        return self.is_reachable

    def choose(self, test: Operand, keys: Iterable[Any], then: Way, otherwise: Way) -> None:
        """Writes two ways, of which each lane takes one. They may change these variables."""
        if not test.is_varying:
            yes, no, end = self.block(), self.block(), self.block()
            self.branch(test, yes, no)
            for block, way in ((yes, then), (no, otherwise)):
                if self.enter(block):
                    way.write()
                    self.jump(end)
            self.enter(end, keys)
            return
        join = self.open(object(), keys)
        others = self.out.both(self.mask, self.out.negation(test))
        self.open(object(), is_guarded=True)
        self._take(then, self.out.both(self.mask, test))
        self.go_to_end(join)
        self.close()
        self.values |= {key: value for key, value in join.start.items() if not isinstance(key, _Parked)}
        self._take(otherwise, others)
        self.close()

    def _take(self, way: Way, lanes: Operand) -> None:
        self.mask = lanes
        if not way.is_cheap:
            self.skip_unless_any()
        way.write()

    def go_on_while(self, test: Operand, region: Region) -> None:
        """Sends the lanes in which a test fails to a region's end."""
        if test.is_varying:
            self.park(region, self.out.both(self.mask, self.out.negation(test)))
            self.mask = self.out.both(self.mask, test)
            self.skip_unless_any()
            return
        inside, outside = self.block(), self.block()
        self.branch(test, inside, outside)
        if self.enter(outside):
            self.go_to_end(region)
        self.enter(inside)

    def loop(self, name: Hashable, keys: Iterable[Any], write_body: Callable[[], None]) -> None:
        """Writes a body that runs again for as long as it reaches its end. Of the variables, these go round.

        Which values change on the way, and which come to vary, is found by writing it again until that settles.
        """
        carried = self._carried.setdefault(name, {})
        top = self.block()
        self.jump(top)
        (entry,) = top.edges
        pieces, jumps = len(self._pieces), len(self._jumps)
        while True:
            self._start(top)
            phis = self.out.lines
            self._new_piece()
            at_top = entry.values.copy()
            for key, value in carried.items():
                at_top[key] = tuple(self._renamed(x) for x in _common(value, entry.values.get(key, value)))
            self.values = at_top.copy()
            write_body()
            self.jump(top)
            if not _has_grown(carried, at_top, top.edges[1:], keys):
                break
            del self._pieces[pieces:]
            while len(self._jumps) > jumps:
                self._jumps.pop().edges.pop()
        self.out.lines = phis
        for key in carried:
            for k, x in enumerate(at_top[key]):
                self._phi(key, k, x, top.edges, x.names)
        self._new_piece()

    def _renamed(self, x: Operand) -> Operand:
        return x._replace(names=tuple(self.out.new_name() for _ in x.names))


def _waiting(values: Values) -> Values:
    return {key: mask for key, mask in values.items() if isinstance(key, _Parked) and key.key == MASK}


def _common(a: Value, b: Value) -> Value:
    return tuple(common([x, y]) for x, y in zip(a, b, strict=True))


def _has_grown(carried: Values, at_top: Values, back: list[_Edge], keys: Iterable[Any]) -> bool:
    """Adds to `carried` what comes round changed, and says whether that was more than was allowed for."""
    has_grown = False
    for key, value in back[0].values.items() if back else ():
        if value != at_top.get(key) and (key in keys or key == MASK or isinstance(key, _Parked)):
            kinds = _common(at_top.get(key, value), value)
            has_grown |= key not in carried or kinds != at_top[key]
            carried[key] = kinds
    return has_grown
