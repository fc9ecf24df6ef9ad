"""A point near the middle of the posterior and the curvature there, from which samplers start."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from regzoo.models.coordinates import Factor
from regzoo.models.likelihoods import Gaussian
from regzoo.models.model import Model, remembered
from regzoo.models.types import Array, Parameters

from ..density import LogPosterior, obstacle, spread_of
from ..existence import IMPROPER, flat_index, prior_loc
from ..row_sums import sums_for
from ..separation import refuse_separation
from ..spectrum import Spectrum
from .newton import ascend, newton, warm_start
from .penalty import Weights
from .smooth import initial_values

# Two modes differ at least this much in sigma. One this far below the other in log mass does not matter.
_DISTINCT, _NEGLIGIBLE = 1.3, 12.0


@dataclass(frozen=True, eq=False)
class Rough:
    theta: Array
    given: Parameters
    information: Factor
    precision: Array


def may_conflict(model: Model) -> bool:
    """An absolute prior far from the data gives two modes: one fits, and one calls it all noise."""
    absolute = any(group.prior.proper and not group.prior.relative for group in model.groups)
    fixed_scale_and_free_sigma = "sigma" in model.positives and not model.learned
    return absolute and fixed_scale_and_free_sigma and model.n > model.size and obstacle(model) is None


@remembered
def rough_fits(model: Model) -> list[Rough]:
    """One for each mode that may hold some of the mass, the heaviest first."""
    theta, given = initial_values(model)
    if not may_conflict(model):
        return [_settle(model, theta, given, from_theta=False)]
    empty = Spectrum.at(model.factor, np.where(_stand_in(model, None, given) > 0, np.inf, 0), prior_loc(model))
    noise = float(np.sqrt(empty.scatter(np.ones(()))[0, 0] / model.n))
    fits = [_settle(model, theta, given, from_theta=True)]
    if noise > _DISTINCT * fits[0].given["sigma"]:
        fits.append(_settle(model, empty.mean(np.ones(()))[0], given | {"sigma": noise}, from_theta=True))
    if fits[-1].given["sigma"] < _DISTINCT * fits[0].given["sigma"]:
        return fits[:1]
    masses = np.array([_log_mass(model, fit) for fit in fits])
    return [fits[at] for at in np.argsort(-masses) if masses[at] > masses.max() - _NEGLIGIBLE]


def _log_mass(model: Model, fit: Rough) -> float:
    posterior, root = LogPosterior(model), fit.information.root
    volume = -np.linalg.slogdet(root.T @ root + np.diag(fit.precision))[1] / 2
    return float(posterior(posterior.join(fit.theta, fit.given)[None])[0] + volume)


def _settle(model: Model, theta: Array, given: Parameters, *, from_theta: bool) -> Rough:
    """Each proper prior is stood in for by a Normal that has the same slope near the present point."""
    sums, volume = sums_for(model), model.has_volume_prior
    posterior, tolerance = LogPosterior(model, sums), 0.05 / np.sqrt(model.n)
    given = given | {"scale": 10.0} if model.learned else given
    precision = _stand_in(model, theta if from_theta else None, given)
    for count in range(40 if isinstance(model.likelihood, Gaussian) else 6):
        weights = Weights(np.zeros(model.size), precision, prior_loc(model))
        theta = theta if count else warm_start(model, weights, theta, given)
        theta, information = newton(sums, weights, theta, given, answer=IMPROPER, volume=volume, tolerance=tolerance)
        before = posterior.join(theta, given)[model.size :]
        given = given | {"scale": _scale(model, theta, given)} if model.learned else given
        logs = posterior.join(theta, given)[model.size :]
        if len(logs) and obstacle(model) is None:
            logs = ascend(partial(_along_positives, posterior, theta), logs)
            given = given | dict(zip(posterior.names, np.exp(logs).tolist(), strict=True))
        previous, precision = precision, _stand_in(model, theta, given)
        data = np.einsum("ij,ij->j", information.root, information.root)
        if np.all(np.abs(precision - previous) <= 0.01 * (previous + data)) and np.all(np.abs(logs - before) < 0.02):
            break
    return Rough(theta, given, information, precision)


def _along_positives(posterior: LogPosterior, theta: Array, logs: Array) -> Array:
    return posterior(np.hstack([np.tile(theta, (len(logs), 1)), logs]))


def _scale(model: Model, theta: Array, given: Parameters) -> float:
    group = model.learned
    assert group is not None
    size = np.sqrt(np.mean((theta[group.span] - group.prior.loc) ** 2))
    return max(size, 1e-4 * given.get("sigma", 1.0)) / spread_of(group, given | {"scale": 1.0})


def _stand_in(model: Model, theta: Array | None, given: Parameters) -> Array:
    precision = np.zeros(model.size)
    for group in model.groups:
        if group.prior.proper:
            spread, score = spread_of(group, given), getattr(group.prior, "score", np.negative)
            u = 1.0 if theta is None else np.maximum(np.abs(theta[group.span] - group.prior.loc) / spread, 0.7)
            precision[group.span] = -score(u) / u / spread**2
    return precision


def require_overlap(model: Model) -> None:
    """Raise if flat-prior coefficients of a discrete likelihood can run to infinity."""
    flat = flat_index(model)
    if model.intercept and flat.tolist() == [0]:
        if not np.isfinite(model.likelihood.link(float(model.response_mean[0]))):
            refuse_separation(model, flat, IMPROPER)
    elif len(flat):
        # Newton's method checks for separation when it is slow to converge.
        rough_fits(model)
