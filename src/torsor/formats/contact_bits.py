"""Collision groups and masks, as MJCF and SDF have them.

There, two shapes touch if either's category has a bit of the other's mask. In Torsor, each one's must.
"""

from collections.abc import Iterable

import numpy as np

from torsor.model.surfaces import PLAIN, Surface


def contact_bits(surfaces: Iterable[Surface], bits: int) -> dict[tuple[int, int], tuple[int, int]]:
    """A category and a mask for each of Torsor's pairs of them, if `bits` are enough. A plain surface has bit 0.

    Those that touch the same others are one kind. Each kind has a bit, and a mask of the kinds that it touches.
    """
    keys = list(dict.fromkeys((surface.group, surface.mask) for surface in (PLAIN, *surfaces)))
    groups, masks = np.array(keys).T
    rows = [((group & masks != 0) & (groups & mask != 0)) for group, mask in keys[: bits * bits]]
    kinds: dict[bytes, int] = {}
    places = np.array([kinds.setdefault(row.tobytes(), len(kinds)) for row in rows])
    if len(kinds) > bits or len(rows) < len(keys):
        return {}
    affinities = (sum(1 << other for other in set(places[row].tolist())) for row in rows)
    return {key: (1 << int(place), affinity) for key, place, affinity in zip(keys, places, affinities, strict=True)}
