"""The steps of a world with contact. The simulator takes them, and gives their derivatives."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from torsor.arguments import Array, Shape
from torsor.compiler import Pool, kernel
from torsor.errors import ArgumentError, SimulationError, unknown_name
from torsor.model.configurations import checked_positions, finite, fitted, per_joint
from torsor.planning.optimal.command_space import CommandSpace
from torsor.planning.optimal.robot_stages import holding_torques
from torsor.planning.optimal.stages import Controls, Objective, Policy, Stages
from torsor.robot.stacked_robots import StackedRobots
from torsor.simulation.simulation import Simulation, clone_of, runner_of
from torsor.simulation.step_counts import whole_steps


class SimulatedStages(Stages):
    """The stages of a world. They own `sim`, and each motion has the parameters and other commands that it has now."""

    has_kinks = True

    def __init__(
        self,
        sim: Simulation,
        command: CommandSpace,
        things: StackedRobots,
        dt: float,
        objective: Objective,
        bounds: tuple[Array, Array],
        shapes: Mapping[str, Shape],
    ) -> None:
        _refuse_memory(sim, command)
        self.command_space = command
        self.hold = whole_steps(dt, sim.dt, "dt")
        self._start = sim.snapshot()
        self._states = {name: (sim[name].q, sim[name].v) for name in things.places}
        self._simulations = Pool(lambda: _quiet(clone_of(sim)))
        driven = np.flatnonzero(command.is_free & (bounds[0] < bounds[1]))
        if not len(driven):
            raise ArgumentError(f"{command.command} has nothing that may be chosen between its bounds.")
        controls = Controls(np.clip(command.present, *bounds), driven, bounds[0][driven], bounds[1][driven])
        super().__init__(things, dt, objective, controls, shapes)
        x, _, _, m = self._of_a_step.values()
        self._control = kernel(
            self._controlled, {"x": x, "aim": x, "u": m, "k": m, "K": (*m, 2 * things.nv), "alpha": ()}
        )
        self._judge = kernel(self._judged, self._of_a_step)

    @contextlib.contextmanager
    def _at(self, x0: Array, t: float) -> Iterator[Simulation]:
        """A simulation in that state. Its clock goes on to `t`, so that a push which has ended by then is over."""
        sim = self._simulations.take()
        sim.restore(self._start)
        states = runner_of(sim).states
        if (steps := round(t / sim.dt)) > states.clocks["steps"][0]:
            states.clocks["steps"] = steps
            states["sent"][...] = np.resize(states["commands"], states["sent"].shape)
        for name, (i, j) in self.space.places.items():
            sim[name].q, sim[name].v = x0[i], x0[self.space.nq :][j]
        yield sim
        self._simulations.give_back(sim)

    def roll(
        self, x0: Array, given: Array, penalties: Array, policy: Policy, k: Array, alpha: float
    ) -> tuple[Array, Array, Array, Array] | None:
        x, u = np.tile(x0, (len(policy.u) + 1, 1)), np.empty(policy.u.shape)
        with self._at(x0, given[0, 0]) as sim:
            handles, robot = [sim[name] for name in self.space.places], sim[self.command_space.name]
            try:
                for i in range(len(u)):
                    u[i], row = self._control(x[i], policy.x[i], policy.u[i], k[i], policy.K[i], np.array(alpha))
                    setattr(robot, self.command_space.kind, row)
                    sim.step(self.hold)
                    np.concatenate([*(each.q for each in handles), *(each.v for each in handles)], out=x[i + 1])
            except SimulationError:
                if not alpha:
                    raise
                return None
        costs, running = self._judge(x[:-1], given[:-1], penalties, u)
        return x, u, costs, running

    def expand(
        self, x: Array, given: Array, penalties: Array, u: Array, smoothing: float = 0.0
    ) -> tuple[Array, Array, Array]:
        """The motion is taken again, so that each step has the contacts that it had."""
        n, command = 2 * self.space.nv, self.command_space
        F = np.empty((len(u), n, n + u.shape[1]))
        with self._at(x[0], given[0, 0]) as sim:
            for i, row in enumerate(self.command(u)):
                setattr(sim[command.name], command.kind, row)
                A, B = sim.linearize((command.command,), steps=self.hold, smoothing=smoothing)
                F[i, :, :n], F[i, :, n:] = A, B[command.command][:, self.controls.driven]
                sim.step(self.hold)
        g, H = self._expanded(x, given, penalties, u)
        return F, g, H

    def holding(self, q: Array, u: Array) -> Policy:
        """Torques hold the robot up, and any other command stays as it is."""
        command, nv = self.command_space, self.space.nv
        K = np.zeros((1, len(u), 2, nv))
        if command.kind == "torque":
            i, j = self.space.places[command.name]
            _, (u,), own = holding_torques(command.robot, self.controls.driven, self.dt, q[i])
            K[..., j] = own.reshape(1, len(u), 2, -1)
        return Policy(np.append(q, np.zeros(nv))[None], u[None], K.reshape(1, len(u), -1))

    def start(self, q: Any, v: Any) -> Array:
        """The state, from a q and a v that are whole or `{name: its own}`. What is left out is as it first was."""
        qs, vs = self._each(q, "q", 0), self._each(v, "v", 1)
        for name, robot in self.space.robots.items():
            qs[name] = checked_positions(robot.model, qs[name], f"{name}.q", self._states[name][0])
            vs[name] = finite(per_joint(robot.model, vs[name], f"{name}.v", self._states[name][1]), f"{name}.v")
        return np.concatenate([*qs.values(), *vs.values()])

    def _each(self, given: Any, label: str, part: int) -> dict[str, Any]:
        own = {name: state[part] for name, state in self._states.items()}
        if isinstance(given, Mapping | None):
            if wrong := [name for name in given or () if name not in own]:
                raise unknown_name("thing that moves", wrong[0], own)
            return own | dict(given or {})
        whole = fitted(given, label, (self.space.nv if part else self.space.nq,))
        return {name: whole[places[part]] for name, places in self.space.places.items()}

    def _controlled(self, x: Array, aim: Array, u: Array, k: Array, K: Array, alpha: Array) -> tuple[Array, Array]:
        u = self._feedback(x, aim, u, k, K, alpha)
        return u, self.command(u)

    def _judged(self, x: Array, given: Array, penalties: Array, u: Array) -> tuple[Array, Array]:
        return self._step_results(self._named(x, given) | self._of_step(u), penalties)

    def _expand(self, x: Array, given: Array, penalties: Array, u: Array) -> tuple[Array, ...]:
        n = 2 * self.space.nv
        zero = np.zeros_like(x, shape=n + len(u))
        return self._step_model(
            lambda z: self._values(self._moved(x, given, z) | self._of_step(u + z[n:]), is_end=False), zero, penalties
        )

    def _of_step(self, u: Array) -> dict[str, Array]:
        return dict.fromkeys(("u", "tau"), self.command(u))

    def _named(self, x: Array, given: Array) -> dict[str, Array]:
        named = super()._named(x, given)
        return named | self.space.named(named["q"], named["v"])  # type: ignore[no-any-return]


def _quiet(sim: Simulation) -> Simulation:
    """A trial motion may be wild, and is then rejected. That is nothing to warn of."""
    runner_of(sim).run["has_warned"] = True
    return sim


def _refuse_memory(sim: Simulation, command: CommandSpace) -> None:
    """A plan's state is q and v, so its command must act at once."""
    has_memory = sim.get(f"{command.name}.delay") >= sim.dt / 2
    if command.kind == "control":
        has_memory |= sim.get(f"{command.name}.actuator_lag").any() or any(
            a.integrates for a in command.robot.model.actuators
        )
        has_memory |= (sim.get(f"{command.name}.actuator_delay") >= sim.dt / 2).any()
    if has_memory:
        raise ArgumentError(
            f"{command.command} acts through a delay, a lag or an integrator, which iLQR's state leaves out. Plan in a "
            "simulation with none, or descend on sim.vjp, which has them."
        )
