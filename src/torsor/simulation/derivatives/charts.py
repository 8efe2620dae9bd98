"""Between the step's state and the user's: the kernels of each `Chart`, and the weights of raw numbers."""

import functools
from collections.abc import Callable

import numpy as np

from torsor.arguments import Array
from torsor.compiler import CompiledKernel, identity, kernel
from torsor.compiler.trace.autodiff import pulled_back
from torsor.dynamics.configurations import difference, position_rate
from torsor.dynamics.tree import build_tree
from torsor.simulation.build import stepping_tree
from torsor.simulation.build.entity_layout import EntityLayout
from torsor.simulation.build.tree_kernels import padded
from torsor.simulation.derivatives.replay import EnterKernel, LeaveKernel


def chart_kernels(entity: EntityLayout) -> tuple[CompiledKernel, CompiledKernel]:
    """They serve all that have the same `tree_kernels`."""
    tree = functools.cache(lambda: build_tree(entity.robot.model))

    def outward(q: Array, v: Array, center: Array) -> tuple[Array, Array]:
        return entity.convert(q.copy(), v.ravel()[: entity.nv].copy(), is_outward=True, center=center)

    def enter(q: Array, v: Array, center: Array, dq: Array, dv: Array) -> dict[str, Array]:
        own_q, own_v = outward(q, v, center)
        new_q, new_v = entity.convert(
            own_q + position_rate(tree(), own_q, dq), own_v + dv, is_outward=False, center=center
        )
        return {"new_q": new_q, "new_v": padded(new_v, v.size)}

    def leave(q: Array, v: Array, center: Array, origin: Array) -> dict[str, Array]:
        own_q, own_v = outward(q, v, center)
        return {"dq": difference(tree(), outward(origin, v, center)[0], own_q), "dv": own_v}

    key = identity(__name__, entity.tree_kernels.tree.digest, entity.floating)
    sizes = {"nq": entity.nq, "nv": entity.nv, "triples": entity.tree_kernels.triples}
    return CompiledKernel(EnterKernel, enter, key, **sizes), CompiledKernel(LeaveKernel, leave, key, **sizes)


def pull_through(
    entity: EntityLayout, state: tuple[Array, Array], weights: tuple[Array, Array], *, is_outward: bool
) -> None:
    """Changes the weights of a converted q and v, in place, to those of the `state` that they were converted from."""
    for i, j in entity.floating:
        own = [
            array[..., part]
            for pair in (state, weights)
            for array, part in zip(pair, (slice(i, i + 7), slice(j, j + 6)), strict=True)
        ]
        own[2][...], own[3][...], _ = _pullback(is_outward)(own[0], own[1], entity.center, own[2], own[3])


def quaternions_of(entity: EntityLayout) -> list[slice]:
    """Where they are in its q."""
    return [
        body.q for body in entity.tree_kernels.tree.bodies if body.q.stop - body.q.start == 4 and not body.is_follower
    ]


def drop_stretch(entity: EntityLayout, q: Array, slopes: Array) -> None:
    """Takes out of the slopes by q what lengthens its quaternions, which are normalised when they are assigned."""
    for part in quaternions_of(entity):
        slopes[..., part] -= q[..., part] * np.vecdot(q[..., part], slopes[..., part])[..., None]


@functools.cache
def _pullback(is_outward: bool) -> Callable[..., tuple[Array, ...]]:
    def pull_back(q: Array, v: Array, center: Array, of_q: Array, of_v: Array) -> tuple[Array, ...]:
        return pulled_back(stepping_tree.conversion(is_outward=is_outward), (q, v, center), (of_q, of_v))

    shapes = {"q": (7,), "v": (6,), "center": (3,), "of_q": (7,), "of_v": (6,)}
    return kernel(pull_back, shapes, identity=identity(__name__, is_outward))
