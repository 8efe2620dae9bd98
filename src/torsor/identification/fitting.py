"""Fits a robot to a log of its motion and torques."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from torsor.arguments import Array, positive
from torsor.errors import ArgumentError, quoted, unknown_name
from torsor.findings import Finding
from torsor.identification.base_parameters import LAW_TERMS, TERMS, Regression, check_robot
from torsor.identification.drives import Drives, with_coupled_motors
from torsor.identification.friction_laws import FrictionLaw
from torsor.identification.log_diagnostics import past_limits, symptoms
from torsor.identification.parameterization import Unknowns
from torsor.identification.posterior import Posterior, posterior
from torsor.identification.preparation import LEAST_USEFUL, prepared, refused
from torsor.identification.results import Identification
from torsor.identification.robust_least_squares import Normal, Pilot, normal_equations, pilot_fit, widening
from torsor.identification.samples import Samples, checked_samples, checked_smooth
from torsor.identification.scale_diagnostics import wrong_scales
from torsor.identification.validation import held_out_torques, misfits
from torsor.model.coordinates import name_list
from torsor.optimization.blas_threads import one_blas_thread
from torsor.robot import Robot

GROUPS = ("links", *TERMS, *LAW_TERMS)
_LOAD_ROUNDS = 3
_STRETCHES, _HELD_OUT = LEAST_USEFUL, slice(2, None, 5)  # Whole stretches, since a row's neighbours give it away.


@one_blas_thread
def identify(
    robot: Robot,
    q: ArrayLike,
    v: ArrayLike | None,
    a: ArrayLike | None,
    tau: ArrayLike | None,
    t: ArrayLike | None = None,
    payload: str | None = None,
    *,
    parameters: str | Iterable[str] | None = None,
    drives: Drives | None = None,
    spread: float = 0.3,
    smooth: float | None = None,
    force: bool = False,
) -> Identification:
    """Fits a robot with a fixed base to a log, which has a row for each time. Given `t`, `v` and `a` may be `None`.

    payload: a frame at which an unknown body is carried. The robot's own links then stay as they are.
    parameters: which of "links", "armature", "damping", "friction", "offset", "load_friction" and "stiction" to fit, or
        just "payload". By default the last two are fitted if the log shows them.
    drives: the motors' gains, ratios and couplings. `tau` then has their currents.
    spread: about how far off the file's masses and inertias may be, as a share.
    smooth: the seconds around each row that rates are derived from. By default, what explains the torques best.
    force: fit even a log that looks like degrees, currents, scaled torques or none of gravity, and only report that.
    """
    check_robot(robot)
    groups = _groups(parameters, payload)
    spread = float(positive(spread, "spread"))
    smooth = None if smooth is None else checked_smooth(smooth)
    given = robot
    robot, motors = with_coupled_motors(robot, drives)
    log = checked_samples(robot, q, v, a, tau, t, drives)
    plain = Regression(robot, links=True, terms=TERMS, payload=payload, motors=motors)
    faults = refused(past_limits(robot, log), force)
    log, moves, some, law, notes = prepared(plain, log, smooth, is_timed=t is not None)
    freest = pilot_fit(plain, some)
    couplings = np.eye(robot.nv) if drives is None else drives.couplings
    faults = faults or refused(symptoms(plain, some, freest), force)
    if drives is None or not drives.uncertainty.any():  # A known payload says more than the file's masses do.
        faults = faults or refused(wrong_scales(plain, some, law, couplings, spread), force)

    if parameters is None:
        groups |= law.terms | {k for k in LAW_TERMS if any(getattr(joint, k).any() for joint in robot.model.joints)}
    speeds = _stribeck_velocities(robot, law) if "stiction" in groups else {}
    regression = plain
    if groups != {"links", *TERMS}:
        robot = robot.replace({name: speed for name, (speed, _) in speeds.items()}) if speeds else robot
        terms = [term for term in (*TERMS, *LAW_TERMS) if term in groups]
        regression = Regression(robot, links="links" in groups, terms=terms, payload=payload, motors=motors)
    pilot = freest if regression is plain else pilot_fit(regression, some)
    if "load_friction" in groups or any(joint.load_friction.any() for joint in robot.model.joints):
        regression, pilot = _with_settled_loads(regression, pilot, some, spread)

    stretches = [log.at(slice(rows[0], rows[-1] + 1)) for rows in np.array_split(np.arange(len(log.t)), _STRETCHES)]
    held = stretches[_HELD_OUT]
    seen = normal_equations(regression, pilot, (each for each in stretches if not any(each is other for other in held)))
    equations = Normal(*map(np.add, seen, normal_equations(regression, pilot, held)))
    unknowns = Unknowns(regression, some, spread)
    wider = widening(regression, pilot, stretches, equations, unknowns.base_change(posterior(unknowns, equations).x))
    unseen = Samples(*map(np.concatenate, zip(*held, strict=True)))
    held_out = held_out_torques(given, posterior(unknowns, seen, wider), unseen, pilot.noise, is_timed=t is not None)
    fit = posterior(unknowns, equations, wider)
    doubts = [*_blind_spots(fit, moves), *misfits(robot, held_out)]
    if "links" not in groups and np.max(pilot.noise[moves] / freest.noise[moves]) > 1.5:
        advice = "Identify the robot alone first, from a log with no payload." if payload else "Fit them too."
        message = f"what was left as it is does not match the log either, and the fit makes up for that. {advice}"
        doubts.append(Finding("warning", "model-off", message))
    return Identification(fit, held_out, [*faults, *notes, *doubts], speeds)


def _groups(parameters: str | Iterable[str] | None, payload: str | None) -> set[str]:
    names = ("links",) * (payload is None) + TERMS if parameters is None else name_list(parameters, "parameter")
    for name in names:
        if name not in (*GROUPS, "payload"):
            raise unknown_name("kind of parameter", name, (*GROUPS, "payload"))
    if "payload" in names and payload is None:
        raise ArgumentError("Say at which frame the payload is carried, with payload= or --payload.")
    return set(names) - {"payload"}


def _stribeck_velocities(robot: Robot, law: FrictionLaw) -> dict[str, tuple[Array, Array]]:
    """The Stribeck velocities by their parameters' names, each with its standard deviation."""
    places = {f"{joint}.stribeck_velocity": robot.v_slice(joint) for joint in robot.joint_names}
    return {name: (law.velocities[own].squeeze(), law.doubts[own].squeeze()) for name, own in places.items()}


def _with_settled_loads(regression: Regression, pilot: Pilot, some: Samples, spread: float) -> tuple[Regression, Pilot]:
    """Fits, and fits again with the loads of that fit. Each round leaves about `load_friction` of their error."""
    for _ in range(_LOAD_ROUNDS):
        unknowns = Unknowns(regression, some, spread)
        regression = regression.loaded(
            unknowns.change(posterior(unknowns, normal_equations(regression, pilot, [some])).x)
        )
        pilot = pilot_fit(regression, some)
    return regression, pilot


def _blind_spots(fit: Posterior, moves: Array) -> Iterator[Finding]:
    regression = fit.unknowns.regression
    if not moves.all():
        labels = np.array(regression.robot.model.coordinates.labels(velocities=True), object)
        message = f"there is hardly any motion of {quoted(labels[~moves])}, whose torques are therefore not used."
        yield Finding("warning", "still-joint", message)
    base = len(regression.base)
    message = (
        f"torques can show {base} combinations of the {regression.size} parameters, and this log reveals "
        f"{fit.revealed} of them."
    )
    message += " The rest stay near the file's values." * (fit.revealed < regression.size)
    if fit.revealed < 0.5 * base:
        yield Finding("warning", "little-excitation", f"{message} Record a wider, faster or longer motion.")
    else:
        yield Finding("info", "base-parameters", message)
