"""Orders an island's members so that its factors fill in little: by minimum degree (Tinney and Walker 1967)."""

from torsor.compiler import Buffer, Int32, Struct, compiled, compiled_loop, one_on_stack
from torsor.solver.rows import Span, System
from torsor.solver.sparsity import NO_ROOM

_END = -1
_ARRAYS = 9  # Of a number for each member, at the start of the scratch memory.


class _Graph(Struct):
    """The members that are left, and which of them are joined by rows or by fill."""

    first: Buffer[Int32]  # Of each one's neighbours, in `pool`.
    degree: Buffer[Int32]
    room: Buffer[Int32]
    seen: Buffer[Int32]  # The last member that it was found to be a neighbour of. It is one for as long as both last.
    heads: Buffer[Int32]  # Of the list of the members that have each degree.
    before: Buffer[Int32]
    after: Buffer[Int32]
    pool: Buffer[Int32]
    used: int  # Of the pool.


@compiled_loop
def order_members(system: System, most: int) -> int:
    """Sorts `system.members`, the first to be eliminated last. It uses `local` and the matrix's columns as scratch.

    Returns about how many products of blocks a factorisation takes, or NO_ROOM. Past `most`, it changes nothing.
    """
    n = system.member_count
    scratch = system.matrix.columns
    if len(scratch) < _ARRAYS * n:
        return NO_ROOM
    graph = one_on_stack(_Graph)
    graph.first = scratch[:n]
    graph.degree = scratch[n : 2 * n]
    graph.room = scratch[2 * n : 3 * n]
    graph.seen = scratch[3 * n : 4 * n]
    graph.heads = scratch[4 * n : 5 * n]
    graph.before = scratch[5 * n : 6 * n]
    graph.after = scratch[6 * n : 7 * n]
    graph.pool = scratch[_ARRAYS * n :]
    firsts, stops = scratch[7 * n : 8 * n], scratch[8 * n : 9 * n]
    if not _join_by_rows(system, graph):
        return NO_ROOM
    for m in range(n):
        _enlist(graph, m)
    products = least = 0
    for place in range(n - 1, -1, -1):
        while graph.heads[least] == _END:
            least += 1
        m = graph.heads[least]
        firsts[place], stops[place] = system.members[m]
        products += 8 * (least + 1) ** 2  # As if each member were a body, with two triples.
        if products > most:
            return products
        if not _eliminate(graph, m):
            return NO_ROOM
        least = max(least - 1, 0)
    for m in range(n):
        system.members[m] = Span(firsts[m], stops[m])
    return products


@compiled
def _join_by_rows(system: System, graph: _Graph) -> bool:
    """Joins the members at the two ends of each row. Says whether there was room."""
    graph.used = 0
    for m in range(system.member_count):
        graph.first[m] = graph.degree[m] = graph.room[m] = 0
        graph.seen[m] = graph.heads[m] = _END
        for k in range(system.members[m].first, system.members[m].stop):
            system.local[k] = m
    for row in system.rows[: system.row_count]:
        if row.blocks.stop > row.blocks.first:
            a = system.local[system.blocks[row.blocks.first].triple]
            b = system.local[system.blocks[row.blocks.stop - 1].triple]
            is_new = a != b
            for other in _neighbors(graph, a):
                is_new &= other != b
            if is_new and not (_append(graph, a, b) and _append(graph, b, a)):
                return False
    return True


@compiled
def _eliminate(graph: _Graph, m: int) -> bool:
    """Takes a member out, and joins its neighbours to each other. Says whether there was room."""
    _delist(graph, m)
    for a in _neighbors(graph, m):
        _delist(graph, a)
        own = _neighbors(graph, a)
        place = 0
        for k in range(len(own)):
            graph.seen[own[k]] = a
            place = k if own[k] == m else place
        own[place] = own[len(own) - 1]
        graph.degree[a] -= 1
        for b in _neighbors(graph, m):
            if b != a and graph.seen[b] != a and not _append(graph, a, b):
                return False
        _enlist(graph, a)
    return True


@compiled
def _neighbors(graph: _Graph, m: int) -> Buffer[Int32]:
    return graph.pool[graph.first[m] : graph.first[m] + graph.degree[m]]


@compiled
def _append(graph: _Graph, m: int, neighbor: int) -> bool:
    """Says whether there was room. A list that is full moves to the end of the pool, and doubles."""
    degree = graph.degree[m]
    if degree == graph.room[m]:
        room = max(2 * degree, 8)
        if graph.used + room > len(graph.pool):
            return False
        for k in range(degree):
            graph.pool[graph.used + k] = graph.pool[graph.first[m] + k]
        graph.first[m] = graph.used
        graph.room[m] = room
        graph.used += room
    graph.pool[graph.first[m] + degree] = neighbor
    graph.degree[m] = degree + 1
    return True


@compiled
def _enlist(graph: _Graph, m: int) -> None:
    head = graph.heads[graph.degree[m]]
    graph.before[m] = _END
    graph.after[m] = head
    graph.heads[graph.degree[m]] = m
    if head != _END:
        graph.before[head] = m


@compiled
def _delist(graph: _Graph, m: int) -> None:
    before, after = graph.before[m], graph.after[m]
    if before == _END:
        graph.heads[graph.degree[m]] = after
    else:
        graph.after[before] = after
    if after != _END:
        graph.before[after] = before
