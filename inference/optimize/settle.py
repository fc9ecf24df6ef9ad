"""From a point to the nearest mode of the posterior, roughly, with the curvature and the mass there."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regzoo.models.data.least_squares import LeastSquares
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.terms.term import Term
from regzoo.models.types import Array, Parameters

from ..density.gaussian import GaussianSums
from ..density.joint import LogPosterior, obstacle
from ..linalg.system import ONE, gaussian_system
from .ascend import ascend
from .conditional import conditional_mode
from .initial import Point
from .newton import NotConverged, warm_start
from .penalty import loss_unit, normal_stand_ins
from .resistant import has_heavy_noise
from .starts import scales_in_conflict

# Where to look for a valley between two points. A narrow mode has its valley close by.
_ALONG = np.array([0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99])[:, None]


@dataclass(frozen=True, eq=False)
class Start:
    """`information` is the likelihood's, and `precision` that of a Normal stand-in for the prior, both for flat theta.

    A start has `collapsed` if sigma fell a millionfold on the way, as it does where there is no mode to stop it.
    `held` names the learned scales that were kept near zero, at the peak of their own prior.
    """

    posterior: LogPosterior
    theta: Array
    parameters: Parameters
    information: LeastSquares
    precision: Array
    collapsed: bool
    held: tuple[str, ...] = ()

    @cached_property
    def point(self) -> Array:
        return self.posterior.join(self.theta, self.parameters)

    @cached_property
    def height(self) -> float:
        return float(self.posterior(self.point[None])[0])

    @cached_property
    def log_volume(self) -> float:
        """Of theta's Normal approximation, up to a constant."""
        system = gaussian_system(self.information, self.precision, self.theta.ravel())
        return float(system.log_occam_factor(ONE)[0] - np.log(self.precision[self.precision > 0]).sum() / 2)

    @property
    def log_mass(self) -> float:
        return self.height + self.log_volume

    def squared_distance(self, theta: Array) -> Array:
        """Of each row of a stack of flat theta, in sds of the Normal approximation."""
        gap = theta - self.theta.ravel()
        return np.einsum("ij,ij->i", gap, gap @ self._gram + gap * self.precision)

    @property
    def _gram(self) -> Array:
        return self.information.equations.gram

    def is_apart_from(self, other: "Start") -> bool:
        """Whether the data tell the two apart, and a valley lies between them."""
        gap = (self.theta - other.theta).ravel()
        if max(gap @ own.information.gram_times(gap) for own in (self, other)) < 2:
            return False
        if self.held != other.held:
            return True
        between = self.posterior(self.point + _ALONG * (other.point - self.point))
        return bool(between.min() < min(self.height, other.height))


def settle(posterior: LogPosterior, point: Point, *, from_theta: bool = True, held: Parameters | None = None) -> Start:
    """A few rounds of the search for a mode, with a Normal standing in for each prior. `held` are scales that stay."""
    model, sums, (theta, parameters) = posterior.model, posterior.sums, point
    unconstrained, gaussian = posterior.unconstrained, isinstance(sums, GaussianSums)
    parameters = parameters | {
        own.name: np.zeros(own.size) for term in model.predictor.terms for own in term.parameters
    }
    parameters |= {term.scale_name: _each(term, 1.0 if term.integrated else 10.0) for term in model.predictor.learned}
    parameters |= (held := held or {})
    # The joint mode of the effects' scales is no guide to their posterior, so those stay where they are.
    slopes = model.predictor.learned_slopes
    penalties = normal_stand_ins(model, theta if from_theta else None, parameters)
    if not gaussian and not from_theta:
        theta = warm_start(model, penalties[0], theta[0], parameters)[None]
    first_sigma, in_conflict = parameters.get(SIGMA), scales_in_conflict(model)
    shrinkage, information = 1.0, None
    # A round moves a parameter at most e-fold, and the noise can start many such from its mode.
    for count in range(40 if gaussian or from_theta or any(own.learned for own in model.noise) else 6):
        try:
            theta, information = conditional_mode(sums, penalties, theta, parameters, 0.05 / np.sqrt(model.n))
        except NotConverged:
            if shrinkage > 1e-6:
                raise
            break
        before = unconstrained.free(parameters)
        # The size of a term's coefficients is a safe guess at its scale, unless the scale's prior is against it.
        guessed = [term for term in slopes if not count or term.scale_name not in in_conflict]
        parameters = parameters | {term.scale_name: _scale(term, theta, parameters) for term in guessed} | held
        if unconstrained.size and obstacle(model) is None and not model.predictor.effects:
            parameters = parameters | _higher(posterior, theta, parameters, held)
        previous, penalties = penalties, normal_stand_ins(model, theta, parameters)
        data = (information or model.least_squares).diagonal
        steady = all(
            np.all(np.abs(new.l2 - old.l2) <= 0.01 * (old.l2 + data))
            for old, new in zip(previous, penalties, strict=True)
        )
        if has_heavy_noise(model):
            shrinkage = parameters[SIGMA] / first_sigma
        if shrinkage < 1e-12 or (steady and np.all(np.abs(unconstrained.free(parameters) - before) < 0.02)):
            break
    precision = np.array([own.l2 for own in penalties]) / loss_unit(model, parameters)[:, None]
    information = information or sums.expand(theta.ravel(), parameters)[1]
    return Start(posterior, theta, parameters, information, precision.ravel(), shrinkage < 1e-6, tuple(held))


def _each(term: Term, scale: float) -> Array | float:
    return np.full(term.scale.size, scale) if term.correlated else scale


def _higher(posterior: LogPosterior, theta: Array, parameters: Parameters, held: Parameters) -> Parameters:
    """One step uphill in the learned parameters that are not held."""
    model, unconstrained = posterior.model, posterior.unconstrained
    point = posterior.join(theta, parameters)
    moving = posterior.size + np.arange(unconstrained.size)
    moving = moving[~np.isin(moving - posterior.size, [unconstrained.span(name).start for name in held])]

    def height(values: Array) -> Array:
        points = np.tile(point, (len(values), 1))
        points[:, moving] = values
        if model.learned_sigma and has_heavy_noise(model) and model.n > model.size + 1:
            # With theta's volume, sigma goes to where the mass is, and not to a plane through a few of the rows.
            return posterior(points) + model.size * np.log(posterior.split(points)[1][SIGMA][:, 0])
        return posterior(points)

    if len(moving):
        point[moving] = ascend(height, point[moving])
    return unconstrained.point(point[posterior.size :])


def typical_scale(term: Term, theta: Array, parameters: Parameters) -> float:
    """The root mean square of the term's coefficients, in the units of its scale."""
    return float(
        np.sqrt(np.mean((term.deviation(theta) / term.spread(parameters | {term.scale_name: _each(term, 1.0)})) ** 2))
    )


def _scale(term: Term, theta: Array, parameters: Parameters) -> float:
    unit = 1.0 if term.relative or term.predictor else float(np.mean(parameters.get(SIGMA, 1.0)))
    return max(typical_scale(term, theta, parameters), 1e-4 * unit)
