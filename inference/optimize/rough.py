"""A point near the middle of the posterior and the curvature there, from which samplers start."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from regzoo.models.likelihoods import Gaussian
from regzoo.models.model import Model, remembered
from regzoo.models.terms.coordinates import Factor
from regzoo.models.types import Array, Parameters

from ..density.joint import LogPosterior, obstacle, spread_of
from ..density.row_sums import sums_for
from ..existence.proper import IMPROPER, flat_index, prior_loc
from ..existence.separation import refuse_separation
from ..linalg.spectrum import Spectrum
from .newton import ascend, newton, warm_start
from .penalty import Weights
from .smooth import initial_values

# Two modes differ at least this much in sigma. One this far below the other in log mass does not matter.
_DISTINCT, _NEGLIGIBLE = 1.3, 12.0


@dataclass(frozen=True, eq=False)
class Start:
    theta: Array
    parameters: Parameters
    information: Factor
    precision: Array


def may_conflict(model: Model) -> bool:
    """An absolute prior far from the data gives two modes: one fits, and one calls it all noise."""
    absolute = any(group.prior.proper and not group.prior.relative for group in model.groups)
    fixed_scale_and_free_sigma = "sigma" in model.positives and not model.learned
    return absolute and fixed_scale_and_free_sigma and model.n > model.size and obstacle(model) is None


@remembered
def sampler_starts(model: Model) -> list[Start]:
    """One for each mode that may hold some of the mass, the heaviest first."""
    theta, parameters = initial_values(model)
    if not may_conflict(model):
        return [_settle(model, theta, parameters, from_theta=False)]
    empty = Spectrum.at(model.factor, np.where(_stand_in(model, None, parameters) > 0, np.inf, 0), prior_loc(model))
    noise = float(np.sqrt(empty.scatter(np.ones(()))[0, 0] / model.n))
    fits = [_settle(model, theta, parameters, from_theta=True)]
    if noise > _DISTINCT * fits[0].parameters["sigma"]:
        fits.append(_settle(model, empty.mean(np.ones(()))[0], parameters | {"sigma": noise}, from_theta=True))
    if fits[-1].parameters["sigma"] < _DISTINCT * fits[0].parameters["sigma"]:
        return fits[:1]
    masses = np.array([_log_mass(model, fit) for fit in fits])
    return [fits[at] for at in np.argsort(-masses) if masses[at] > masses.max() - _NEGLIGIBLE]


def _log_mass(model: Model, fit: Start) -> float:
    posterior, root = LogPosterior(model), fit.information.root
    volume = -np.linalg.slogdet(root.T @ root + np.diag(fit.precision))[1] / 2
    return float(posterior(posterior.join(fit.theta, fit.parameters)[None])[0] + volume)


def _settle(model: Model, theta: Array, parameters: Parameters, *, from_theta: bool) -> Start:
    """Each proper prior is stood in for by a Normal that has the same slope near the present point."""
    sums, volume = sums_for(model), model.has_volume_prior
    posterior, tolerance = LogPosterior(model, sums), 0.05 / np.sqrt(model.n)
    parameters = parameters | {"scale": 10.0} if model.learned else parameters
    precision = _stand_in(model, theta if from_theta else None, parameters)
    for count in range(40 if isinstance(model.likelihood, Gaussian) else 6):
        weights = Weights(np.zeros(model.size), precision, prior_loc(model))
        theta = theta if count else warm_start(model, weights, theta, parameters)
        theta, information = newton(
            sums, weights, theta, parameters, answer=IMPROPER, volume=volume, tolerance=tolerance
        )
        before = posterior.join(theta, parameters)[model.size :]
        parameters = parameters | {"scale": _scale(model, theta, parameters)} if model.learned else parameters
        logs = posterior.join(theta, parameters)[model.size :]
        if len(logs) and obstacle(model) is None:
            logs = ascend(partial(_along_positives, posterior, theta), logs)
            parameters = parameters | dict(zip(posterior.names, np.exp(logs).tolist(), strict=True))
        previous, precision = precision, _stand_in(model, theta, parameters)
        data = np.einsum("ij,ij->j", information.root, information.root)
        if np.all(np.abs(precision - previous) <= 0.01 * (previous + data)) and np.all(np.abs(logs - before) < 0.02):
            break
    return Start(theta, parameters, information, precision)


def _along_positives(posterior: LogPosterior, theta: Array, logs: Array) -> Array:
    return posterior(np.hstack([np.tile(theta, (len(logs), 1)), logs]))


def _scale(model: Model, theta: Array, parameters: Parameters) -> float:
    group = model.learned
    assert group is not None
    size = np.sqrt(np.mean((theta[group.span] - group.prior.loc) ** 2))
    return max(size, 1e-4 * parameters.get("sigma", 1.0)) / spread_of(group, parameters | {"scale": 1.0})


def _stand_in(model: Model, theta: Array | None, parameters: Parameters) -> Array:
    precision = np.zeros(model.size)
    for group in model.groups:
        if group.prior.proper:
            spread, score = spread_of(group, parameters), getattr(group.prior, "score", np.negative)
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
        sampler_starts(model)
