"""The marginal likelihood under Gaussian noise and Normal priors, for a stack of parameters at once.

Maximum likelihood and the MAP integrate the effects out and maximise over the other coefficients. REML and the
collapsed sampler integrate out both. One blocked Cholesky factor, with those other coefficients last, serves all.
"""

import math

import numpy as np

from regzoo.models.likelihoods import Gaussian
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model
from regzoo.models.parameters import at_draws
from regzoo.models.threads import slices, thread_map
from regzoo.models.types import Array, Parameters

from ..linalg.cholesky import PINNED, BlockedCholesky, Partition
from .effects import effects_precision

_BATCH_VALUES = 2**17


def is_gaussian(model: Model, with_prior: bool) -> bool:
    """Whether `GaussianMarginal` serves the model."""
    one_target = isinstance(model.likelihood, Gaussian) and model.predictor.width == 1
    return one_target and (not with_prior or all(term.gaussian for term in model.predictor.terms))


class GaussianMarginal:
    def __init__(self, model: Model, with_prior: bool) -> None:
        """Without the prior, all coefficients but the effects are flat."""
        predictor, equations = model.predictor, model.least_squares.equations
        self.model, self.population = model, predictor.population
        self.terms = [term for term in predictor.terms if with_prior and term.proper and not term.integrated]
        self.pinned = np.zeros(0, int) if with_prior else predictor.redundant
        self.parts = Partition.of(equations, last=self.population)
        self._population_is_last = np.isin(self.population, self.parts.rest).all()
        # Memory of factors that have served, for the next.
        self._spare: list[Array] = []
        # Sums are taken about the priors' centres, and for flat coefficients about a rough fit.
        self.origin = equations.origin[0].copy()
        for term in [*self.terms, *predictor.effects]:
            self.origin[term.span] = term.prior.loc
        self.slope, self.rss = equations.slope(self.origin[None]), float(equations.rss(self.origin[None]))

    def factor(
        self, parameters: Parameters, count: int, pinned: Array | None = None, room: Array | None = None
    ) -> tuple[BlockedCholesky, Array]:
        """Of the posterior precision of theta, and the log of the Normal priors' constants."""
        prior, log_constant = effects_precision(self.model, parameters, count)
        for term in self.terms:
            prior.diagonal[:, term.span] = np.atleast_2d(term.spread(parameters))[..., 0, :] ** -2.0
            log_constant += 0.5 * np.log(prior.diagonal[:, term.span]).sum(axis=1)
        prior.diagonal[:, self.pinned if pinned is None else pinned] = PINNED
        return BlockedCholesky(
            self.parts, prior, np.ravel(parameters[SIGMA]) ** -2.0 * np.ones(count), room
        ), log_constant

    def theta(self, factor: BlockedCholesky, noise: Array | float = 0.0) -> Array:
        """The mean for each factor, or with standard Normal `noise`, a draw."""
        return self.origin + factor.backward(factor.forward(factor.weight * self.slope) + noise)

    def batches(self, count: int) -> list[slice]:
        return slices(count, _BATCH_VALUES // self.parts.values_per_factor)

    def log_likelihood(self, parameters: Parameters, count: int, integrate_all: bool) -> Array:
        constant, misfit = self._parts_of(parameters, count, integrate_all)
        return constant - misfit / 2

    def profile(self, parameters: Parameters, count: int, integrate_all: bool) -> tuple[Array, Array]:
        """With flat priors, the greatest log likelihood over a multiple of sigma and all sds, and that multiple."""
        constant, misfit = self._parts_of(parameters, count, integrate_all)
        freedom = self.model.n - (len(self.population) - len(self.pinned) if integrate_all else 0)
        return constant - freedom / 2 * (1 + np.log(misfit / freedom)), np.sqrt(misfit / freedom)

    def _parts_of(self, parameters: Parameters, count: int, integrate_all: bool) -> Array:
        """The log of the density's constant, and the penalised sum of squares in units of sigma."""

        def of_batch(at: slice) -> Array:
            return self._parts_of_batch(at_draws(parameters, at), at.stop - at.start, integrate_all)

        return np.concatenate(thread_map(of_batch, self.batches(count)), axis=1)

    def _parts_of_batch(self, parameters: Parameters, count: int, integrate_all: bool) -> Array:
        try:
            room = self._spare.pop()
        except IndexError:
            room = np.empty(0)
        room = room if len(room) == count else np.empty((count, *self.parts.corner.shape))
        model, (factor, constant) = self.model, self.factor(parameters, count, room=room)
        weight, explained = factor.weight.ravel(), factor.forward(factor.weight * self.slope)[:, 0]
        constant += 0.5 * (model.n * np.log(weight / (2 * math.pi)) + model.moments.log_weight)
        misfit = weight * self.rss - np.einsum("ij,ij->i", explained, explained)
        if not (integrate_all or self._population_is_last):
            # A many-level factor of the population was eliminated first, so the effects need a factor of their own.
            factor = self.factor(parameters, count, self.population, room)[0]
        log_pivots = np.log(factor.pivots)
        self._spare.append(room)
        log_pivots[:, self.pinned if integrate_all else self.population] = 0
        return np.array([constant - log_pivots.sum(axis=1), misfit])
