"""Sums the energies of a world's robots and bodies."""

from typing import Annotated, NamedTuple, Protocol

from torsor.compiler import Buffer, In, Out, TracedKernel, Vec, compiled_loop, on_stack
from torsor.simulation.access.loops import EntityView, take_state
from torsor.simulation.engine.quantities import LinkInertia
from torsor.simulation.engine.state import Settings


class EnergiesKernel(TracedKernel, Protocol):
    """Gives one entity's kinetic energy and then its potential energy, from its state in the user's form."""

    def __call__(
        self,
        *,
        q: Annotated[Buffer[float], In("nq")],
        v: Annotated[Buffer[float], In("nv")],
        links: Annotated[Buffer[LinkInertia], In("links")],
        settings: Annotated[Buffer[Settings], In("triples")],
        gravity: Vec,
        energies: Annotated[Buffer[float], Out("kinds")],
    ) -> int: ...


class EnergyTerm(NamedTuple):
    view: EntityView
    kernel: EnergiesKernel


@compiled_loop
def sum_energies(terms: Buffer[EnergyTerm], is_kinetic: bool, totals: Buffer[float]) -> None:
    energies = on_stack(float, 2)
    for world in range(len(totals)):
        totals[world] = 0.0
        for view, kernel in terms:
            state = view.states[world]
            take_state(view, state, view.q, view.v)
            kernel(
                q=view.q,
                v=view.v,
                links=state.link_inertias[view.model.mechanisms[view.mechanism].links.first :],
                settings=state.settings[view.first_triple :],
                gravity=state.gravity[0],
                energies=energies,
            )
            totals[world] += energies[0 if is_kinetic else 1]
