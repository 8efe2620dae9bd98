"""Mutates the arrays and the JSON inside an .npz, and writes it again with sound checksums."""

import copy
import io
import json
import math
import zipfile

import numpy as np

_NUMBERS = (0, 1, -1, 2, 7, 1000, 2**31, 2**62, -(2**63), 0.5, 1e-320, 1e-12, 1e155, 1e308, -1e308, math.inf, math.nan)
_VALUES = (*_NUMBERS, 10**400, None, True, "", "world", "\ud800", "\0", [], {}, [[]], [None], ["a"], {"a": 1})
_TYPES = ("f4", ">f8", "f8", "i8", "u8", "u1", "?", "c16", "U3", "S3", "M8[s]", "V8", [("a", "f8")])


def mutated(seeds, _, rng):
    """It starts from a seed each time, since a reader stops at the first damage and nearly any change is damage."""
    arrays = dict(np.load(io.BytesIO(rng.choice(seeds))))
    header = [json.loads(str(arrays.pop("header")))]
    for _ in range(rng.choice((1, 1, 2, 3))):
        if not arrays or rng.random() < 0.5:
            _change_json(header, rng)
        elif rng.random() < 0.05:
            del arrays[rng.choice([*arrays])]
        else:
            name = rng.choice([*arrays])
            arrays[name] = _changed(np.array(arrays[name]), rng)
    arrays["header"], stream = np.array(json.dumps(header[0] if header else None)), io.BytesIO()
    liar = rng.choice([*arrays]) if rng.random() < 0.02 else None  # It claims a shape that it has no data for.
    with zipfile.ZipFile(stream, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as entry:
                if name == liar:
                    shape = rng.choice(((2**40,), (2**28,), (2**40, 0), (0, 2**40)))
                    claim = {"descr": rng.choice(("<f8", "<U0")), "fortran_order": False, "shape": shape}
                    np.lib.format.write_array_header_1_0(entry, claim)
                else:
                    np.save(entry, array)
    return stream.getvalue()


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])


def _change_json(header, rng):
    """Each key is as likely as any other, however many numbers are under it."""
    groups = {}
    for node, key in _places(header):
        groups.setdefault(key, []).append((node, key))
    if not groups:
        return
    group = rng.choice([*groups.values()])
    (node, key), (other, its_key), way = rng.choice(group), rng.choice(group), rng.random()
    while isinstance(node[key], list) and node[key] and rng.random() < 0.6:
        node, key = node[key], rng.randrange(len(node[key]))
    if way < 0.1:
        del node[key]
    elif way < 0.2 and isinstance(node, list):
        node.append(copy.deepcopy(node[key]))
    else:
        node[key] = copy.deepcopy(other[its_key] if way < 0.35 else rng.choice(_VALUES))


def _changed(array, rng):
    way = rng.random()
    try:
        with np.errstate(all="ignore"):
            if way < 0.6 and array.size:
                array.flat[rng.choice((rng.randrange(array.size), slice(None)))] = rng.choice(_NUMBERS)
                return array
            if way < 0.75:
                return array.real.astype(rng.choice(_TYPES))
        shapes = array[..., :0], array[:0], array[..., 1:], array[None], array[0], array.T, array.ravel()
        return rng.choice((*shapes, np.concatenate([array, array]), np.concatenate([array, array], -1)))
    except (ValueError, TypeError, IndexError, OverflowError, RuntimeError):
        return np.array(rng.choice(_NUMBERS))
