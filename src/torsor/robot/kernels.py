"""A model's compiled algorithms, each made when it is first asked for."""

import inspect
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from torsor import compiler
from torsor.arguments import Array, Shape
from torsor.compiler.runtime.dispatch import inlined
from torsor.compiler.trace import is_traced
from torsor.dynamics import aba, closed_loop, derivatives, loop_constraints, passive, regressor, rnea
from torsor.dynamics.manipulability import ROWS
from torsor.dynamics.tree import Tree, build_tree, with_tendons
from torsor.errors import ArgumentError, quoted
from torsor.model import Model
from torsor.model.coordinates import name_list
from torsor.model.quarter_turns import squared

_CHOICES = {"axes": ("world", "local"), "part": tuple(ROWS)}
_OF_LOOPS = (closed_loop.__name__, loop_constraints.__name__, passive.__name__)
_WITH_LOOPS = {
    aba.forward_dynamics: closed_loop.forward_dynamics,
    rnea.inverse_dynamics: closed_loop.inverse_dynamics,
    rnea.gravity_torque: closed_loop.gravity_torque,
    rnea.reaction_wrenches: closed_loop.reaction_wrenches,
    derivatives.inverse_dynamics_derivatives: closed_loop.inverse_dynamics_derivatives,
    derivatives.forward_dynamics_derivatives: closed_loop.forward_dynamics_derivatives,
    regressor.regressor: closed_loop.regressor,
}


class Kernels(dict[Any, Callable[..., Array]]):
    """A model's kernels: `kernels[algorithm]`, or `kernels[algorithm, *options]`, for one of `torsor.dynamics`.

    The options are its keyword-only parameters, in order. Where it takes a list of `frames` or `links`, one name may
    stand instead, and the result then has no axis for them. The kernel takes the algorithm's arrays after `tree`.

    It is a dictionary so that a query costs one look-up on its way to machine code. For that reason too, loops are
    settled here: if the model has any, an algorithm of the tree stands for its fellow in `closed_loop`.
    """

    def __init__(self, model: Model, *, merge: bool = True) -> None:
        self._model = model
        self._merge = merge
        self.by_frame: dict[Any, dict[str, dict[Any, Callable[..., Array]]]] = {}  # By algorithm, axes, then frame.

    @cached_property
    def tree(self) -> Tree:
        return self._tree_of(self._model)

    @cached_property
    def loop_tree(self) -> Tree:
        """The tree that loops are solved on, as in a simulation. A quarter turn of 1.57 would lock a planar linkage."""
        model = self._model
        if not model.loops or (model.graph is not None and is_traced([joint.pose for joint in model.joints])):
            return self.tree
        exact = squared(model).model
        return self.tree if exact is model else self._tree_of(exact)

    @cached_property
    def unmerged(self) -> "Kernels":
        """The kernels of the tree in which every link is a body."""
        return Kernels(self._model, merge=False)

    def at(self, algorithm: Any, frame: str | Iterable[str], *axes: str) -> Callable[..., Array]:
        """The kernel of an algorithm for a frame or a list of them, noted in `by_frame` for the next time.

        Three plain dictionaries answer in half the time that it takes to hash a tuple.
        """
        key = str(frame) if isinstance(frame, str) else name_list(frame, "frame")
        found = self[algorithm, key, *map(str, axes)]
        self.by_frame.setdefault(algorithm, {}).setdefault(axes[0] if axes else "world", {})[key] = found
        return found

    def several(self, algorithm: Any, *options: Any) -> Callable[..., tuple[Array, ...]]:
        """The kernel of an algorithm that has several results."""
        return self[(algorithm, *options) if options else algorithm]  # type: ignore[return-value]

    def _tree_of(self, model: Model) -> Tree:
        return with_tendons(build_tree(model, merge=self._merge), model)

    def __missing__(self, key: Any) -> Callable[..., Array]:
        algorithm, *values = key if isinstance(key, tuple) else (key,)
        if self._model.loops:
            algorithm = _WITH_LOOPS.get(algorithm, algorithm)
        tree = self.loop_tree if algorithm.__module__ in _OF_LOOPS else self.tree
        _, *parameters = inspect.signature(algorithm).parameters.values()
        options = dict(zip((p.name for p in parameters if p.kind is p.KEYWORD_ONLY), values, strict=False))
        for name, choices in _CHOICES.items():
            if options.get(name, choices[0]) not in choices:
                raise ArgumentError(f"{name} must be one of {quoted(choices)}, not {options[name]!r}.")
        single = [name for name in ("frames", "links") if isinstance(options.get(name), str)]
        options |= {name: (options[name],) for name in single}
        for frame in options.get("frames", ()):
            tree.anchor(frame)

        arguments = {p.name: _shape(tree, p.name) for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD}
        if any(p.kind is p.VAR_POSITIONAL for p in parameters):
            arguments |= {f'wrenches["{frame}"]': (6,) for frame in options.get("frames", ())}

        def function(*arrays: Array) -> Any:
            result = algorithm(tree, *arrays, **options)
            if not single:
                return result
            return tuple(part[0] for part in result) if isinstance(result, tuple) else result[0]

        if (graph := self._model.graph) is not None:
            return self.setdefault(key, lambda *arrays: inlined(function, arguments, graph, arrays))
        named = compiler.identity(algorithm.__module__, algorithm.__qualname__)
        identity = compiler.identity(__name__, named, tree.digest, values)
        return self.setdefault(key, compiler.kernel(function, arguments, identity=identity))


def _shape(tree: Tree, argument: str) -> Shape:
    """An algorithm's arguments are known by their names."""
    return () if argument == "dt" else (tree.nq,) if argument in ("q", "q0", "q1") else (tree.nv,)
