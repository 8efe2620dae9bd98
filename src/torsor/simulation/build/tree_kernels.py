"""What the step needs of one tree: its tables, and its traced kernels. Mechanisms with equal trees share them."""

import dataclasses

import numpy as np

from torsor.arguments import Array
from torsor.collision.broadphase.colliders import NONE
from torsor.compiler import CompiledKernel, identity
from torsor.compiler.lang.values import packed, unpacked
from torsor.dynamics.configurations import integrate, position_rate
from torsor.dynamics.crba import mass_matrix
from torsor.dynamics.energy import spring_torque
from torsor.dynamics.kinematics import joint_poses, stacked, world_poses
from torsor.dynamics.loop_constraints import loop_bias, loop_errors, loop_jacobian, velocities_of
from torsor.dynamics.rnea import inverse_dynamics
from torsor.dynamics.tree import WORLD, Closure, Tree
from torsor.simulation.build.free_roots import carries_mass, conserved, energy_balance, free_roots
from torsor.simulation.build.stepping_tree import placed, with_inertias
from torsor.simulation.engine.kernels import BiasKernel, DriftKernel, EnergyKernel, GeometryKernel, MomentumKernel
from torsor.spatial import pose, transform_motion


def triples_for(count: int) -> int:
    return -(-count // 3)


def padded(numbers: Array, count: int) -> Array:
    """The numbers with zeros at the end of the last axis, up to that many."""
    return np.concatenate([numbers, np.zeros((*numbers.shape[:-1], count - numbers.shape[-1]))], axis=-1)


class TreeKernels:
    """The tables and the kernels of one tree.

    Only a driven one has targets, and one that is not placed stands at the world's origin.
    """

    def __init__(self, tree: Tree, *, is_driven: bool, is_placed: bool) -> None:
        self.tree = tree
        self.is_driven = is_driven
        self._is_placed = is_placed
        self.triples = triples_for(tree.nv)
        self.axes: list[tuple[int, int]] = []  # Each one's parent and velocity.
        self.last_axis = {WORLD: NONE}
        chains = {WORLD: frozenset[int]()}
        for i, body in enumerate(tree.bodies):
            self.last_axis[i], velocities = self.last_axis[body.parent], range(tree.nv)[body.v]
            for velocity in velocities:
                self.axes.append((self.last_axis[i], velocity))
                self.last_axis[i] = len(self.axes) - 1
            chains[i] = chains[body.parent] | {velocity // 3 for velocity in velocities}
        self.longest_chain = max(map(len, chains.values()))
        self.columns = _filled_pattern(set(chains.values()), self.triples)

        self.loop_rows: list[list[int]] = []  # Three errors each. One that is past the last is always zero.
        self.loop_triples: list[list[int]] = []
        self.loop_parts: list[tuple[str, bool]] = []  # The loop that each is of, and whether they are its angles.
        for loop in tree.loops:
            rows = list(range(tree.loop_rows)[loop.rows])
            for part in filter(None, (rows[:-3], rows[-3:]) if isinstance(loop, Closure) else (rows,)):
                self.loop_rows.append(part + [tree.loop_rows] * (3 - len(part)))
                self.loop_parts.append((loop.name, part[-1] != rows[-1]))
                self.loop_triples.append(sorted({velocity // 3 for velocity in velocities_of(tree, loop)}))
        self.roots = free_roots(tree)
        self._kernels: dict[bool, dict[str, CompiledKernel]] = {}

    def compiled(self, *, varied: bool) -> dict[str, CompiledKernel]:
        """The kernels, by their names in `Mechanism`. Unless they are `varied`, the inertias are built in."""
        if varied not in self._kernels:
            tree = self.tree
            key = identity(__name__, tree.digest, self.is_driven, self._is_placed, varied)
            state = {"nq": tree.nq, "triples": self.triples}
            inertia_numbers = 10 * len(tree.bodies) * varied
            geometry = CompiledKernel(
                GeometryKernel,
                self._geometry,
                key,
                **state,
                inertia_numbers=inertia_numbers,
                target_triples=triples_for(tree.nq) * self.is_driven,
                frames=len(tree.bodies),
                axes=len(self.axes),
                mass_entries=sum(map(len, self.columns)),
                loop_rows=len(self.loop_rows),
                loop_blocks=sum(map(len, self.loop_triples)),
            )
            weighed = state | {"inertia_numbers": inertia_numbers}
            bias = CompiledKernel(BiasKernel, self._bias, key, **weighed, loop_rows=len(self.loop_rows))
            drift = CompiledKernel(DriftKernel, self._drift, identity(__name__, tree.digest), **state)
            kernels = {"geometry": geometry, "bias": bias, "drift": drift}
            if self.is_driven:
                kernels["energy"] = CompiledKernel(EnergyKernel, self._energy, key, **weighed, balance=3)
            if self.roots and (varied or all(carries_mass(tree, root) for root in self.roots)):
                kernels["momentum"] = CompiledKernel(MomentumKernel, self._momentum, key, **weighed)
            self._kernels.setdefault(varied, kernels)  # Another thread's may be there, and in use by their addresses.
        return self._kernels[varied]

    def _tree_with(self, inertias: Array) -> Tree:
        return with_inertias(self.tree, inertias.reshape(-1, 10)) if len(inertias) else self.tree

    def _geometry(
        self, q: Array, v: Array, h: Array, placement: Array, inertias: Array, target: Array
    ) -> dict[str, Array]:
        tree = self._tree_with(inertias)
        v = v.ravel()[: tree.nv]
        target = target.ravel()
        middle = integrate(tree, q, h / 2 * v)
        X_PB = joint_poses(placed(tree, unpacked(placement)) if self._is_placed else tree, middle)
        X_WB = world_poses(tree, X_PB)
        origin = X_WB[0][:3, 3]
        poses = []
        axes = []
        positions, errors = (np.zeros_like(q, shape=3 * self.triples) for _ in range(2))
        for i, body in enumerate(tree.bodies):
            poses.append(packed(X_WB[i]))
            axes.append(transform_motion(pose(X_WB[i][:3, 3] - origin, X_WB[i][:3, :3]), body.S))
            if self.is_driven and not body.is_follower:
                if tree.actuated[body.v].any():
                    errors[body.v] = body.motion.difference(middle[body.q], target[body.q])
                positions[body.v] = middle[body.q] if len(body.S) == 1 else 0.0
        return {
            "middle": middle,
            "poses": np.stack(poses),
            "axes": np.concatenate(axes),
            "spring_forces": padded(spring_torque(tree, middle), 3 * self.triples),
            "positions": positions,
            "errors": errors,
            **self._mass_blocks(mass_matrix(tree, middle)),
            **self._loop_blocks(middle),
        }

    def _mass_blocks(self, M: Array) -> dict[str, Array]:
        """Cuts the mass matrix into `Mat`s. A component that only fills a triple up has a mass of 1."""
        n = 3 * self.triples
        whole = padded(padded(M, n).T, n) + np.diag(np.arange(n) >= len(M))
        blocks = whole.reshape(self.triples, 3, self.triples, 3)
        entries = [(k, j) for k, columns in enumerate(self.columns) for j in columns]
        diagonal = [blocks[k, :, k] for k in range(self.triples)]
        lower = [blocks[j, :, k] for k, j in entries]
        upper = [block.T for block in lower]
        return {
            "mass_diagonal": stacked(diagonal, 3, 3),
            "mass_lower": stacked(lower, 3, 3),
            "mass_upper": stacked(upper, 3, 3),
        }

    def _loop_blocks(self, q: Array) -> dict[str, Array]:
        tree = self.tree
        if not tree.loops:
            return {"loop_errors": np.zeros(0), "loop_blocks": np.zeros(0)}
        Jt = padded(padded(loop_jacobian(tree, q), 3 * self.triples).T, tree.loop_rows + 1)
        groups = zip(self.loop_rows, self.loop_triples, strict=True)
        blocks = [Jt[3 * k : 3 * k + 3][:, rows] for rows, triples in groups for k in triples]
        return {"loop_errors": self._in_threes(loop_errors(tree, q)), "loop_blocks": stacked(blocks, 3, 3)}

    def _in_threes(self, of_loops: Array) -> Array:
        """A number for each of the loops' errors, as the step's rows have them."""
        whole = padded(of_loops, self.tree.loop_rows + 1)
        return stacked([whole[rows] for rows in self.loop_rows], 3)

    def _bias(self, q: Array, v: Array, gravity: Array, inertias: Array) -> dict[str, Array]:
        tree = dataclasses.replace(self._tree_with(inertias), gravity=gravity)
        own = v.ravel()[: tree.nv]
        bias = inverse_dynamics(tree, q, own, np.zeros_like(own))
        return {"bias": padded(bias, v.size), "loop_bias": self._in_threes(loop_bias(tree, q, own))}

    def _energy(
        self, q: Array, v: Array, v_next: Array, impulses: Array, h: Array, gravity: Array, inertias: Array
    ) -> dict[str, Array]:
        tree = dataclasses.replace(self._tree_with(inertias), gravity=gravity)
        v, v_next, impulses = (array.ravel()[: tree.nv] for array in (v, v_next, impulses))
        return {"balance": energy_balance(tree, self.roots, q, v, v_next, impulses, h)}

    def _momentum(
        self, q: Array, middle: Array, h: Array, gravity: Array, inertias: Array, **of_velocities: Array
    ) -> dict[str, Array]:
        tree = dataclasses.replace(self._tree_with(inertias), gravity=gravity)
        own = {name: array.ravel()[: tree.nv] for name, array in of_velocities.items()}
        end = integrate(tree, middle, h / 2 * own["v_next"] + own["shift"]), own["v_next"]
        q_end, v_end = conserved(
            tree, self.roots, (q, own["v"]), middle, end, own["impulses"], own["shift_impulses"], h
        )
        return {"q_end": q_end, "v_end": padded(v_end, 3 * self.triples)}

    def _drift(self, q: Array, v: Array, h: Array) -> dict[str, Array]:
        v = v.ravel()[: self.tree.nv]
        return {"q_next": integrate(self.tree, q, h * v), "q_dot": position_rate(self.tree, q, v)}


def _filled_pattern(chains: set[frozenset[int]], count: int) -> list[list[int]]:
    """The earlier triples that each one meets in the mass matrix or in its factors."""
    columns = [set[int]() for _ in range(count)]
    for chain in filter(None, chains):
        columns[max(chain)] |= chain - {max(chain)}
    for met in filter(None, reversed(columns)):
        columns[max(met)] |= met - {max(met)}
    return list(map(sorted, columns))
