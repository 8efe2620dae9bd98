"""Tells torques that have the wrong scale from links that have another mass than their file says."""

from collections.abc import Iterator

import numpy as np

from torsor.arguments import Array
from torsor.findings import Finding
from torsor.identification.base_parameters import Regression
from torsor.identification.friction_laws import FrictionLaw
from torsor.identification.samples import Samples, rms
from torsor.identification.scales import Equations, Scales, equations_of, fitted_scales, motor_rows, rough_factors

_SURE = 4.0  # Standard errors.
_NOTED, _REFUSED = 1.05, 1.25  # A joint's factor over the others'. Data sheets' gains are often a tenth off.
_LEAST_SPREAD = 0.3  # Masses may always be this far off.
_OF_A_PAYLOAD = 4.0  # In χ²: what a payload that nobody mentioned must explain, and what a factor must beside one.
_WORTH = 2.0  # Likewise, what any factor must.
_OF_A_MISFIT = 4.0  # Likewise, the most that a motor's misfit counts for: it lasts, and is only a few errors.
_PAYLOAD_SHARE, _PAYLOAD_REACH = 0.5, 0.2  # Of the robot's mass, and in metres.
_WIDE = 3.0  # The prior of a factor's logarithm.


def wrong_scales(
    whole: Regression, log: Samples, law: FrictionLaw, couplings: Array, spread: float
) -> Iterator[Finding]:
    """An error if the efforts are far from the torques' scale, or a warning if one joint's are a little off."""
    spread = max(spread, _LEAST_SPREAD)
    rows = motor_rows(whole, log, law, couplings, spread, rms(log.tau))
    carried = np.linalg.inv(couplings.T) @ _payload_columns(whole, log)
    loaded = equations_of([rows._replace(shared=np.concatenate([carried, rows.shared], axis=-1))], is_wary=True)
    if not len(loaded.motor):
        return
    signs = rough_factors(whole, log, couplings)[0]
    loaded = _doubting(loaded, _each_free(loaded, signs).residual)
    found, relative, is_known = _relative(loaded, _each_free(loaded, signs))
    bare = loaded._replace(A=loaded.A[:, carried.shape[-1] :])
    common = _common(bare, loaded, found, is_carrying=whole.payload is not None)
    common = common if abs(common - 1) > spread else 1.0
    factors = common * relative
    is_off = (factors != 1) & is_known
    if not is_off.any():
        return
    names = np.array(whole.robot.model.coordinates.labels(velocities=True))
    gains = "Give the drives' gains, or find them from a known payload with drive_gains or --known-payload."
    if (relative == 1).all():
        message = (
            f"the efforts are {common:.2g} times the model's torques. Either they have that scale, or every mass does: "
            f"no one log can tell. {gains} If the file's masses are so far off, give a larger spread."
        )
        yield Finding("error", "effort-scale", message)
        return
    listed = ", ".join(f'{factor:.3g} at "{name}"' for name, factor in zip(names[is_off], factors[is_off], strict=True))
    message = f"the efforts have a scale that no masses could give: they are the torques times {listed}. {gains}"
    is_far = common != 1 or not ((relative > 1 / _REFUSED) & (relative < _REFUSED)).all()
    yield Finding("error" if is_far else "warning", "effort-scale", message)


def _payload_columns(whole: Regression, log: Samples) -> Array:
    """The torques of a body of any likely size, at the named frame or else on each link at an end of the tree."""
    robot = whole.carrying
    above = {joint.child: joint.parent for joint in robot.model.joints}
    inner = set()
    for link in whole.links:
        while (link := above.get(link) or "") and link not in inner:
            inner.add(link)
    ends = [whole.payload] if whole.payload else [link for link in whole.links if link not in inner]
    sizes = _PAYLOAD_SHARE * whole.robot.mass * _PAYLOAD_REACH ** np.repeat([0, 1, 2], [1, 3, 6])
    return np.asarray(robot.regressor(log.q, log.v, log.a, links=ends) * np.tile(sizes, len(ends)))


def _each_free(equations: Equations, signs: Array) -> Scales:
    """A factor for each motor. The `signs` are a guess."""
    starts = np.unique([np.ones(len(signs)), signs], axis=0)
    fits = (fitted_scales(equations, start, np.eye(len(signs)), _WIDE) for start in starts)
    return min(fits, key=lambda fit: fit.cost + _SURE**2 * (fit.factors < 0).any())


def _doubting(equations: Equations, residual: Array) -> Equations:
    """The equations, with less weight on each motor that no factor fits.

    What the model lacks, such as a cable's pull, may be many times a light wrist's load, and would pass for a factor.
    """
    motor, A, known, measured = equations
    weights = np.maximum(np.bincount(motor, residual**2) / _OF_A_MISFIT, 1)[motor] ** -0.5
    return Equations(motor, A * weights[:, None], known * weights, measured * weights)


def _relative(equations: Equations, scales: Scales) -> tuple[Array, Array, Array]:
    """Each motor's factor over the usual one: as found, and as 1 unless it surely is not. And whether it shows."""
    factors, covariance = scales[:2]
    own = np.diagonal(covariance)
    apart = np.sqrt(np.maximum(own[:, None] + own - 2 * covariance, 0))  # The doubt of each pair's ratio.
    logs = np.log(np.abs(factors))
    gaps = logs - logs[:, None]
    gaps = np.where(gaps > 0, -np.expm1(-np.abs(gaps)), -gaps)  # A large factor's doubt is a share of it.
    agree = gaps < np.maximum(_SURE * apart, np.log(_NOTED))
    is_sharp = _SURE * apart < np.log(_REFUSED)
    votes = np.sum(agree * is_sharp, axis=1) - 0.1 * np.abs(logs) - 0.1 * apart.mean(axis=1)
    usual = np.argmax(np.where(np.isin(np.arange(len(factors)), equations.motor), votes, -np.inf))
    alike = np.flatnonzero(agree[usual] & is_sharp[usual])
    weights = 1 / (np.mean(apart[np.ix_(alike, alike)] ** 2, axis=1) + 1e-12)
    found = factors / np.exp(np.average(logs[alike], weights=weights))
    relative = np.where(agree[usual], np.sign(found), found)
    return found, relative, is_sharp[usual] | (relative != 1)


def _common(bare: Equations, loaded: Equations, relative: Array, *, is_carrying: bool) -> float:
    """The one factor on them all that leaves the masses nearest to the file's, or 1 if a payload does as well."""
    ones = np.ones((len(relative), 1))
    penalties = (0.0, 0.0 if is_carrying else _OF_A_PAYLOAD)
    pairs = list(zip((bare, loaded), penalties, strict=True))
    plain = min(fitted_scales(each, relative, ones[:, :0], _WIDE).cost + penalty for each, penalty in pairs)
    fits = [fitted_scales(each, relative, ones, _WIDE) for each, _ in pairs]
    costs = [fits[0].cost, fits[1].cost + penalties[1] + _OF_A_PAYLOAD]
    return float(fits[int(np.argmin(costs))].factors[0] / relative[0]) if min(costs) + _WORTH < plain else 1.0
