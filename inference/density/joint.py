"""The log posterior in NumPy, over theta and the learned parameters."""

from typing import Any

import numpy as np

from regzoo.models.likelihoods import Gaussian
from regzoo.models.model import Model
from regzoo.models.parameters import Unconstrained
from regzoo.models.priors import Differentiable
from regzoo.models.terms.term import Term
from regzoo.models.types import Array, Parameters

from .firth import FirthSums
from .gaussian import GaussianSums, noise_precision, noise_whitener
from .row_sums import RowSums

ONLY_IN_PYMC = "a Custom prior is known only through PyMC"
_STEP = 1e-5

type Sums = RowSums | GaussianSums


def sums_for(model: Model, with_prior: bool = True) -> Sums:
    """The log likelihood, with the part of the prior that needs the rows."""
    if isinstance(model.likelihood, Gaussian):
        return GaussianSums(model)
    return FirthSums(model) if with_prior and model.has_firth_prior else RowSums(model)


def obstacle(model: Model) -> str | None:
    for term in model.predictor.terms:
        if term.correlated:
            return "it has no gradient for correlated effects"
        if not isinstance(term.prior, Differentiable):
            return f"it has no gradient for the {type(term.prior).__name__} prior"
    return None if all(parameter.in_numpy for parameter in model.learned) else ONLY_IN_PYMC


def term_log_prior(model: Model, term: Term, theta: Array, parameters: Parameters) -> Array:
    """For theta by draw, target and coefficient."""
    if not model.predictor.shares_covariance(term):
        return term.log_density(theta, parameters)
    whitener = noise_whitener(model, parameters)
    log_determinant = np.log(np.diagonal(whitener, axis1=-2, axis2=-1)).sum(axis=-1)
    return term.log_prior(whitener @ term.deviation(theta), term.own_scale(parameters)) + len(term) * log_determinant


class LogPosterior:
    """A point is flat theta and then the unconstrained parameters, whose Jacobian is included. Points are rows."""

    def __init__(self, model: Model) -> None:
        self.model, self.sums, self.shape = model, sums_for(model), model.predictor.shape
        self.size, self.unconstrained = int(np.prod(self.shape)), Unconstrained(model.learned)
        proper = [term for term in model.predictor.terms if term.proper]
        # Fixed Normal priors are one quadratic, which spares a tight loop some calls.
        self.terms = [term for term in proper if term.learned or term.relative or not term.gaussian]
        precision = np.zeros(self.shape)
        for term in proper:
            if term not in self.terms:
                precision[:, term.span] = term.spread({}) ** -2.0
        self.precision, self.loc = precision.ravel(), np.tile(model.predictor.loc, self.shape[0])
        self._noise_size = sum(parameter.size for parameter in model.noise if parameter.learned)

    def split(self, points: Array) -> tuple[Array, Parameters]:
        return points[:, : self.size], self.model.fixed | self.unconstrained.values(points[:, self.size :])

    def join(self, theta: Array, parameters: Parameters) -> Array:
        return np.concatenate([theta.ravel(), self.unconstrained.free(parameters)])

    def __call__(self, points: Array) -> Array:
        theta, parameters = self.split(points)
        total = self.sums.value(theta, parameters) - (theta - self.loc) ** 2 @ self.precision / 2
        total += self._varying_prior(points, parameters)
        return np.where(np.isnan(total), -np.inf, total)

    def _varying_prior(self, points: Array, parameters: Parameters) -> Any:
        theta = points[:, : self.size].reshape(-1, *self.shape)
        total = self.unconstrained.log_prior(points[:, self.size :], parameters)
        return total + sum(term_log_prior(self.model, term, theta, parameters) for term in self.terms)

    def gradient(self, points: Array) -> Array:
        theta, parameters = self.split(points)
        slope = self.sums.gradient(theta, parameters)
        slope -= (theta - self.loc) * self.precision
        by_target = slope.reshape(-1, *self.shape)
        for term in self.terms:
            by_target[..., term.span] += self._prior_slope(term, theta.reshape(by_target.shape), parameters)
        slope = by_target.reshape(theta.shape)
        return np.hstack([slope, self._parameter_slopes(points)]) if self.unconstrained.size else slope

    def _prior_slope(self, term: Term, theta: Array, parameters: Parameters) -> Array:
        if self.model.predictor.shares_covariance(term):
            return -noise_precision(self.model, parameters) @ term.deviation(theta) / term.own_scale(parameters) ** 2
        prior: Any = term.prior
        spread = term.spread(parameters)
        return prior.score(term.deviation(theta) / spread) / spread

    def _parameter_slopes(self, points: Array) -> Array:
        """By differences, so that no likelihood or prior has to differentiate in its own parameters."""
        count = self.unconstrained.size
        nudges = _STEP * np.eye(points.shape[1])[self.size :, None, None] * np.array([1, -1])[:, None, None]
        nudged = (points + nudges).reshape(-1, points.shape[1])
        height = self._varying_prior(nudged, self.split(nudged)[1])
        # The likelihood's parameters come first, and it does not change with the scales.
        if moved := 2 * self._noise_size * len(points):
            height[:moved] += self.sums.value(*self.split(nudged[:moved]))
        height = height.reshape(count, 2, len(points))
        return (height[:, 0] - height[:, 1]).T / (2 * _STEP)
