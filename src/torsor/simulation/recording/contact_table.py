"""Contacts as a recording keeps them: a table whose columns are the row, the world, two links, a point and a force."""

import bisect
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from torsor.arguments import Array

if TYPE_CHECKING:
    from torsor.simulation.state_queries import ContactForces

COLUMNS = 10


class RowContacts(NamedTuple):
    """The contacts of one world at one row."""

    links: Array  # (n, 2): places among all the links of the scene.
    point: Array
    force: Array  # On the second link.


def tabulated(contacts: "ContactForces", worlds: int, places: Mapping[str, int]) -> Array:
    """A table of contacts whose `world` counts on through the rows, so many to each. `places` numbers the links."""
    table = np.empty((len(contacts.world), COLUMNS))
    table[:, 0], table[:, 1] = np.divmod(contacts.world, worlds)
    table[:, 2:4] = np.reshape([places[name] for name in contacts.bodies.flat], (-1, 2))
    table[:, 4:7] = contacts.point
    table[:, 7:] = contacts.force
    return table


def contacts_at(table: Array, row: int, world: int) -> RowContacts:
    first, stop = (bisect.bisect_left(table[:, 0], each) for each in (row, row + 1))
    lines = table[first:stop][table[first:stop, 1] == world]
    return RowContacts(lines[:, 2:4].astype(int), lines[:, 4:7], lines[:, 7:])


def check_table(table: Array, *, rows: int, worlds: int, links: int) -> None:
    """Raises a `ValueError` unless it is a table of contacts for so many rows, worlds and links."""
    if table.dtype != float or table.shape[1:] != (COLUMNS,) or not np.isfinite(table).all():
        raise ValueError("its contacts are not a table of finite numbers")
    places = table[:, :4]
    if (places < 0).any() or (places >= (rows, worlds, links, links)).any() or (np.diff(table[:, 0]) < 0).any():
        raise ValueError("its contacts do not fit its rows and links")
