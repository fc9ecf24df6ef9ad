"""Points near the middle of the posterior and the curvature there, from which samplers start."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from regzoo.models.data.least_squares import LeastSquares
from regzoo.models.data.linear_map import as_dense
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model, remembered
from regzoo.models.terms.term import Term
from regzoo.models.types import Array, Parameters

from ..density.gaussian import GaussianSums
from ..density.joint import LogPosterior, obstacle
from .ascend import ascend
from .conditional import conditional_mode
from .initial import Point, initial_point, may_conflict, starting_points
from .newton import warm_start
from .penalty import loss_unit, normal_stand_ins

# Two modes differ at least this much in sigma. One this far below the other in log mass does not matter.
_DISTINCT, _NEGLIGIBLE = 1.3, 12.0


@dataclass(frozen=True, eq=False)
class Start:
    """`information` is the likelihood's, and `precision` that of a Normal stand-in for the prior, both for flat theta."""

    theta: Array
    parameters: Parameters
    information: LeastSquares
    precision: Array


def may_have_several_modes(model: Model) -> bool:
    dense = model.coordinates.levels is None and model.n > model.size
    return may_conflict(model) and dense and not model.predictor.learned and obstacle(model) is None


@remembered
def sampler_starts(model: Model) -> list[Start]:
    """One for each mode that may hold some of the mass, the heaviest first."""
    posterior = LogPosterior(model)
    if not may_have_several_modes(model):
        return [_settle(posterior, initial_point(model), from_theta=False)]
    fitting, noisy = (_settle(posterior, point, from_theta=True) for point in starting_points(model, True)[:2])
    if noisy.parameters[SIGMA] < _DISTINCT * fitting.parameters[SIGMA]:
        return [fitting]
    masses = {start: _log_mass(posterior, start) for start in (fitting, noisy)}
    heaviest_first = sorted(masses, key=masses.__getitem__, reverse=True)
    return [start for start in heaviest_first if masses[start] > max(masses.values()) - _NEGLIGIBLE]


def _log_mass(posterior: LogPosterior, start: Start) -> float:
    precision = as_dense(start.information.equations.gram) + np.diag(start.precision)
    return float(
        posterior(posterior.join(start.theta, start.parameters)[None])[0] - np.linalg.slogdet(precision)[1] / 2
    )


def _settle(posterior: LogPosterior, point: Point, *, from_theta: bool) -> Start:
    """A few rounds of the search for a mode, with a Normal standing in for each prior."""
    model, sums, (theta, parameters) = posterior.model, posterior.sums, point
    unconstrained, gaussian = posterior.unconstrained, isinstance(sums, GaussianSums)
    parameters = parameters | {
        own.name: np.zeros(own.size) for term in model.predictor.terms for own in term.parameters
    }
    parameters |= {term.scale_name: _each(term, 1.0 if term.integrated else 10.0) for term in model.predictor.learned}
    penalties = normal_stand_ins(model, theta if from_theta else None, parameters)
    # The joint mode of the effects' scales is no guide to their posterior, so those stay where they are.
    slopes = [term for term in model.predictor.slopes if term.learned]
    if not gaussian:
        theta = warm_start(model, penalties[0], theta[0], parameters)[None]
    for _ in range(40 if gaussian else 6):
        theta, information = conditional_mode(sums, penalties, theta, parameters, 0.05 / np.sqrt(model.n))
        before = unconstrained.free(parameters)
        parameters = parameters | {term.scale_name: _scale(term, theta, parameters) for term in slopes}
        if unconstrained.size and obstacle(model) is None and not model.predictor.effects:
            higher = ascend(partial(_at_theta, posterior, theta), unconstrained.free(parameters))
            parameters = parameters | unconstrained.point(higher)
        previous, penalties = penalties, normal_stand_ins(model, theta, parameters)
        data = (information or model.least_squares).diagonal
        steady = all(
            np.all(np.abs(new.l2 - old.l2) <= 0.01 * (old.l2 + data))
            for old, new in zip(previous, penalties, strict=True)
        )
        if steady and np.all(np.abs(unconstrained.free(parameters) - before) < 0.02):
            break
    precision = np.array([own.l2 for own in penalties]) / loss_unit(model, parameters)[:, None]
    return Start(theta, parameters, information or sums.expand(theta.ravel(), parameters)[1], precision.ravel())


def _each(term: Term, scale: float) -> Array | float:
    return np.full(term.scale.size, scale) if term.correlated else scale


def _at_theta(posterior: LogPosterior, theta: Array, free: Array) -> Array:
    return posterior(np.hstack([np.tile(theta.ravel(), (len(free), 1)), free]))


def typical_scale(term: Term, theta: Array, parameters: Parameters) -> float:
    """The root mean square of the term's coefficients, in the units of its scale."""
    return float(
        np.sqrt(np.mean((term.deviation(theta) / term.spread(parameters | {term.scale_name: _each(term, 1.0)})) ** 2))
    )


def _scale(term: Term, theta: Array, parameters: Parameters) -> float:
    unit = 1.0 if term.relative else float(np.mean(parameters.get(SIGMA, 1.0)))
    return max(typical_scale(term, theta, parameters), 1e-4 * unit)
