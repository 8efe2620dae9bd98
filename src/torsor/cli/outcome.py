"""What `torsor simulate` says of a run."""

from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.cli import options
from torsor.cli.display import say, say_json
from torsor.errors import quoted
from torsor.model.scene import PlacedRobot
from torsor.robot.motor_sizing import outside_limits
from torsor.simulation.recording.recording import Recording
from torsor.simulation.simulation import Simulation
from torsor.simulation.world import World


def tell(
    sim: Simulation,
    world: World,
    robots: list[PlacedRobot],
    recording: Recording,
    energies: Array,
    facts: dict[str, Any],
    as_json: bool,
) -> None:
    name = robots[0].name if len(robots) == 1 else f"{len(recording.names)} moving things"
    moving = [thing.name for thing in robots if thing.name in recording.names]
    contacts = sim.contacts()
    is_free = facts["integrator"] == "rk4"
    outside = [joint for each in moving for joint in outside_limits(sim[each].robot, recording[each].q) if is_free]
    energy = energies.sum(axis=0)
    change = {"start": energy[0], "end": energy[-1], "largest_change": np.abs(energy - energy[0]).max()}
    scale = max(energies[0].max(), 1e-3 * np.abs(energy).max(), np.finfo(float).tiny)  # At rest, all is rounding.
    gained = 0.0
    if not any(recording[each].applied_torque.any() for each in moving):
        gained = np.max(energy - np.minimum.accumulate(energy)) / scale
    if as_json:
        end = {field: np.concatenate([[], *(getattr(sim[each], field) for each in recording.names)]) for field in "qv"}
        run = {"robot": name, "seconds": sim.time, "dt": sim.dt, "energy": change, "energy_error": gained}
        touching = {"contacts": len(contacts), "deepest": contacts.depth.max(initial=0.0), "residual": sim.residual}
        say_json(run | facts | end | touching | {"outside_limits": outside, "findings": world.report})
        return
    say(f"{name}: {sim.time:g} s in {facts['steps']:,} steps of {sim.dt:g} s ({facts['integrator']})")
    say(
        "Energy: {start:.9g} J at the start, {end:.9g} J at the end; largest change {largest_change:.3g} J".format(
            **change
        )
    )
    if len(contacts):
        links = quoted(dict.fromkeys(contacts.bodies[:, 1]), 6)
        depth = 1000 * max(contacts.depth.max(), 0)
        say(f"Touching at the end, at {len(contacts)} points and {depth:.3f} mm deep at most: {links}")
    if gained > 0.01:
        advice = "Unless shapes started in each other, shorten --dt."
        say(f"The energy rose by {gained:.1%} of the largest kinetic energy. {advice}", color="yellow")
    if outside:
        say(f"rk4 has no stops, and these joints passed their limits: {quoted(outside)}", color="yellow")
    options.mention_report(world.report)
    say(f"Wrote {facts['out']}" if facts["out"] is not None else "Give --out FILE to keep the motion.")
