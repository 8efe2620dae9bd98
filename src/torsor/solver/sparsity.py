"""Symbolic factorisation: the sparsity pattern of the factors of M + JᵀDJ."""

from torsor.compiler import Buffer, Int32, compiled, for_every_lane
from torsor.solver.rows import System

NO_ROOM = -1
_END = -1


@for_every_lane
@compiled
def number_triples(system: System) -> int:
    count = 0
    for m in range(system.member_count):
        for k in range(system.members[m].first, system.members[m].stop):
            system.local[k], system.scales[count] = count, system.inverse_mass_diagonal[k]
            count += 1
    return count


@compiled
def find_pattern(system: System, size: int, most: int) -> int:
    """Returns how many products of blocks a factorisation takes, or NO_ROOM. Past `most`, it gives up.

    Eliminating a triple joins all of its neighbours. So a triple's entries are those of the mass, those of the rows
    that end at it, and those of the triples for which it is the next to go. The runs are laid from the buffer's end.
    """
    starts = system.matrix.starts
    columns = system.matrix.columns
    local = system.local
    mass = system.mass
    rows = system.links
    child = system.links[size:]
    sibling, seen = system.links[2 * size :], system.links[3 * size :]
    for k in range(size):
        rows[k] = child[k] = seen[k] = _END
    for r in range(system.row_count):
        row = system.rows[r]
        last = 0
        if row.blocks.stop - row.blocks.first > 1:
            for t in range(row.blocks.first, row.blocks.stop):
                last = max(last, local[system.blocks[t].triple])
            row.following = rows[last]
            rows[last] = r

    front = len(columns)
    products = 0
    for m in range(system.member_count - 1, -1, -1):
        for triple in range(system.members[m].stop - 1, system.members[m].first - 1, -1):
            k = local[triple]
            stop = front
            seen[k] = k
            for e in range(mass.starts[triple + 1] - 1, mass.starts[triple] - 1, -1):
                front = _insert(columns[:stop], front, local[mass.columns[e]], seen, k)
            r = rows[k]
            while r != _END:
                for t in range(system.rows[r].blocks.first, system.rows[r].blocks.stop):
                    front = _insert(columns[:stop], front, local[system.blocks[t].triple], seen, k)
                r = system.rows[r].following
            c = child[k]
            while c != _END:
                for e in range(starts[c + 1] - 1, starts[c] - 1, -1):
                    front = _insert(columns[:stop], front, columns[e], seen, k)
                c = sibling[c]
            if front == NO_ROOM:
                return NO_ROOM
            starts[k], starts[k + 1] = front, stop
            products += (stop - front + 1) ** 2
            if products > most:
                return products
            if front < stop:
                sibling[k] = child[columns[stop - 1]]
                child[columns[stop - 1]] = k
    return products


@compiled
def _insert(columns: Buffer[Int32], front: int, column: int, seen: Buffer[Int32], k: int) -> int:
    """Adds a column to k's run, which is `columns[front:]`, unless it is there. Returns the new front."""
    if seen[column] == k:
        return front
    if front <= 0:
        return NO_ROOM
    seen[column] = k
    e = front
    while e < len(columns) and columns[e] < column:
        columns[e - 1] = columns[e]
        e += 1
    columns[e - 1] = column
    return front - 1
