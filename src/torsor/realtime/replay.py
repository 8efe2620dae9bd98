"""A recorded session in the place of the plant, to see where a changed controller first departs from it."""

import time

from torsor.arguments import Array
from torsor.errors import ArgumentError, SimulationError
from torsor.model.parts import not_negative
from torsor.realtime import protocol
from torsor.realtime.link import Link
from torsor.realtime.server import LOCKSTEP_WATCHDOG, Server, checked_wait
from torsor.realtime.sessions import Departure, Session, replayed_rows


class Replay(Server):
    """Serves the recorded states in lockstep. An answer that is not there within `watchdog` seconds is a departure."""

    def __init__(
        self,
        session: Session,
        *,
        host: str = "127.0.0.1",
        port: int = protocol.DEFAULT_PORT,
        tolerance: float = 0.0,
        watchdog: float = LOCKSTEP_WATCHDOG,
    ) -> None:
        if not isinstance(session, Session):
            raise ArgumentError(f"Give what plant.session or Session.load gave, not a {type(session).__name__}.")
        self._session = session
        self._rows = replayed_rows(session)
        self._row = 0
        self._tolerance = not_negative(tolerance, "tolerance")
        self._watchdog = checked_wait(watchdog, "watchdog")
        flags = protocol.LOCKSTEP | protocol.REPLAY
        self._link = Link(session.interface, host, port, session.period, self._watchdog, flags)

    def run(self) -> Departure | None:
        """Waits for a controller. Gives its first departure, or None if it gave every recorded answer."""
        with self._serving():
            self._link.await_controller()
            for row in self._rows:
                self._row = row
                answer = self._ask()
                if self._link.is_interrupted:
                    break
                if (departure := self._session._compare(self._row, answer, self._tolerance)) is not None:
                    self._reason = "departed"
                    return departure
            else:
                return None
        raise SimulationError(f"The replay was interrupted, after {self._row:,} of {len(self._rows):,} answers agreed.")

    def _ask(self) -> Array | None:
        link = self._link
        sequence, state = self._session._state(self._row)
        link.publish(sequence, state)
        deadline = time.perf_counter() + self._watchdog
        connections = link.connections
        while (command := link.receive(deadline)) is not None:
            if command.answers == sequence:
                return link.columns.whole(command.fields, command.numbers)
        return self._ask() if link.connections > connections and not self._row else None  # It may start over at first.

    def _time(self) -> float:
        return float(self._session.t[self._row])
