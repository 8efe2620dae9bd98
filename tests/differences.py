"""Central differences of a simulation's step, and where they can be trusted."""

import numpy as np

import torsor as ts


def movers(sim):
    return [name for name in sim.names if sim[name].v.size]


def states_of(sim):
    return {name: (sim[name].q, sim[name].v) for name in movers(sim)}


def displaced(sim, states, changes):
    """The states after each of these rows of every dq and then every dv."""
    sizes = np.cumsum([v.shape[-1] for _, v in states.values()])[:-1]
    dq, dv = (np.split(half, sizes, axis=-1) for half in np.split(changes, 2, axis=-1))
    each = zip(states.items(), dq, dv, strict=True)
    return {name: (sim[name].robot.integrate(q, a), v + b) for (name, (q, v)), a, b in each}


def coordinates(sim, origins):
    """Every dq from the origins, and then every v."""
    dq = [sim[name].robot.difference(q, sim[name].q) for name, (q, _) in origins.items()]
    return np.concatenate([*dq, *(sim[name].v for name in origins)], axis=-1)


SHARES = np.array([0, 1, -1, 3, -3])


def slopes(values, size):
    """From values at `SHARES` of a step: the central difference, and by how much one-sided and wider ones differ."""
    middle, up, down, far_up, far_down = values
    central = (up - down) / (2 * size)
    doubt = np.maximum(abs((far_up - far_down) / (6 * size) - central), abs(up + down - 2 * middle) / size / 10)
    return central, doubt


class Stepper:
    """Steps each of many changes of one state at once. `prepare(sim)` sets commands and parameters."""

    def __init__(self, world, prepare=None, **options):
        self.n = sum(ts.Simulation(world, **options)[name].v.size for name in world.names)
        self.sim = ts.Simulation(world, worlds=len(SHARES) * 2 * self.n, **options)
        if prepare:
            prepare(self.sim)
        self._start = self.sim.snapshot()

    def by_state(self, states, sizes, steps=1):
        """The Jacobian and its doubt, by steps of these sizes in each coordinate."""
        sim = self.sim
        sim.restore(self._start)
        changes = (SHARES[:, None, None] * np.diag(sizes * np.ones(2 * self.n))).reshape(-1, 2 * self.n)
        for name, (q, v) in displaced(sim, states, changes).items():
            sim[name].q, sim[name].v = q, v
        sim.step(steps)
        after = coordinates(sim, {name: (q[0], v[0]) for name, (q, v) in states_of(sim).items()})
        return slopes(after.reshape(len(SHARES), 2 * self.n, -1).mT, sizes)
