"""Takes a log from what was recorded to rows that can be fitted."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from torsor.arguments import Array
from torsor.errors import ArgumentError
from torsor.findings import Finding
from torsor.identification.base_parameters import Regression
from torsor.identification.filtering import completed_log
from torsor.identification.friction_laws import FrictionLaw, friction_law
from torsor.identification.robust_least_squares import some_rows
from torsor.identification.samples import CREEP, Samples, moving_joints, sliding
from torsor.identification.time_alignment import aligned

LEAST_USEFUL = 25  # Rows.
_SLOWEST = 0.005  # Of a joint's top speed. Stiction is fitted down to this.


class Prepared(NamedTuple):
    log: Samples  # With all its rates, and with no torque where friction may be anything.
    moves: Array
    some: Samples  # A share of its rows,
    law: FrictionLaw  # and the friction in those.
    findings: list[Finding]


def prepared(whole: Regression, log: Samples, smooth: float | None, *, is_timed: bool, most: int = 3000) -> Prepared:
    """A log that is ready to fit, with up to `most` rows in `some`. `whole` has the links and Coulomb's terms."""
    moves = moving_joints(whole.robot, log)
    log, notes = completed_log(whole, log, moves, smooth)
    log, lag = aligned(whole, log, moves) if is_timed else (log, [])
    for creep in (_SLOWEST, CREEP):
        kept = sliding(log, moves, creep, whole.motors.values())
        useful = np.flatnonzero(~np.isnan(kept.tau).all(axis=1))
        if len(useful) < LEAST_USEFUL:
            raise ArgumentError("Hardly any row has both a joint's speed and its torque. If v is empty, give None.")
        kept = kept if len(useful) == len(kept.t) else kept.at(useful)
        some = kept.at(some_rows(whole, len(kept.t), most))
        law = friction_law(whole, some)
        if "stiction" in law.terms:
            break
    return Prepared(kept, moves, some, law, [*notes, *lag])


def refused(findings: Iterable[Finding], force: bool) -> list[Finding]:
    """The findings, or the first error among them as an exception."""
    found = list(findings)
    for finding in found:
        if finding.severity == "error" and not force:
            message = finding.message
            raise ArgumentError(f"{message[0].upper()}{message[1:]} If the log is right, give force=True or --force.")
    return found
