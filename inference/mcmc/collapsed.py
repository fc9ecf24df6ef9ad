"""For Gaussian noise and Normal priors: Metropolis on the parameters with theta integrated out, then theta exactly."""

from dataclasses import replace

import numpy as np

from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model
from regzoo.models.parameters import Correlation, Unconstrained, at_draws
from regzoo.models.priors import Flat
from regzoo.models.types import Array, Parameters

from ..density.joint import ONLY_IN_PYMC
from ..density.marginal import GaussianMarginal, is_gaussian
from ..optimize.ascend import ascend, derivatives
from ..optimize.initial import initial_point
from ..optimize.variances import CholeskyCoordinates
from . import metropolis
from .run import Draws, Run
from .target import Mode, Target

# Each proposal costs a factorisation, which must be cheap.
_MOST_DENSE = 80
# No log scale is believed beyond this, where factorisations would fail.
_REACH = 25.0
# Nor is Fisher's z beyond this, where a correlation rounds to 1.
_CORRELATION_REACH = 16.0
_NUDGE = 1e-5
_PROPOSALS_AT_ONCE = 2**14
# With fewer values in a factor, a proposal costs far less than its share of the setting up.
_CHEAP_FACTOR = 400


def obstacle(model: Model) -> str | None:
    if not (is_gaussian(model, with_prior=True) and model.learned):
        return "it needs Gaussian noise on one target, Normal priors, and something to learn"
    if not all(parameter.in_numpy for parameter in model.learned):
        return ONLY_IN_PYMC
    eliminated = np.count_nonzero(model.coordinates.blocks >= 0) if model.coordinates.levels else 0
    few = sum(own.size for own in model.learned) <= metropolis.FEW_DIMENSIONS and model.size - eliminated <= _MOST_DENSE
    return None if few else "it is for a few scales, and few coefficients beside the largest factor's"


def draw(model: Model, run: Run) -> Draws | None:
    posterior = _Posterior(model)
    dimension = len(posterior.start)
    target = Target(posterior.log_density, posterior.gradient, dimension, dimension, _PROPOSALS_AT_ONCE)
    # A second step for each draw adds a quarter to the effective sample size.
    steps = 2 if posterior.marginal.parts.values_per_factor < _CHEAP_FACTOR else 1
    chains = metropolis.sample(target, [posterior.mode()], replace(run, draws=steps * run.draws))
    if chains is None:
        return None
    theta, parameters = posterior.completed(chains.points[:, steps - 1 :: steps].reshape(-1, dimension), run.rng)
    moved = chains.moved.reshape(run.chains, run.draws, steps).any(axis=2)
    return Draws.of(model, run.by_chain(theta), parameters, accepted=moved)


def _sigma_freedom(model: Model) -> float | None:
    """If sigma can be integrated out, the degrees of freedom of its chi-squared given the other parameters."""
    sigma, terms = model.learned_sigma, model.predictor.terms
    relative = all(term.relative for term in terms if term.proper)
    if relative and sigma and isinstance(sigma.value, Flat) and len(model.learned) > 1:
        return model.n - len(model.predictor.flat) - 1 - sigma.value.power
    return None


class _Posterior:
    """Of the parameters that cannot be integrated out, in coordinates where it is not far from Normal."""

    def __init__(self, model: Model) -> None:
        self.marginal, self.freedom = GaussianMarginal(model, with_prior=True), _sigma_freedom(model)
        moving = [own for own in model.learned if self.freedom is None or own.name != SIGMA]
        self.unconstrained = Unconstrained(moving)
        # These are the sinh of a coordinate, which for one correlation is Fisher's z.
        self.correlations = np.repeat(
            [isinstance(own.constraint, Correlation) for own in moving], [own.size for own in moving]
        )
        start = initial_point(model)[1]
        # If sigma is integrated out, factors are made at this rough value of it.
        self.held = model.fixed | {SIGMA: start[SIGMA]}
        for term in model.predictor.learned:
            start[term.scale_name] = 0.5 if term.relative else 0.5 * start[SIGMA]
        by_moments = CholeskyCoordinates(model, start)
        start |= {name: own[0] for name, own in by_moments.values(by_moments.start[None]).items()}
        free = self.unconstrained.free(start)
        self.start = np.where(self.correlations, np.arcsinh(free), free)

    def _free(self, points: Array) -> Array:
        free = points.copy()
        free[:, self.correlations] = np.sinh(points[:, self.correlations])
        return free

    def log_density(self, points: Array) -> Array:
        within_reach = np.abs(points - self.start) < np.where(self.correlations, _CORRELATION_REACH, _REACH)
        within_reach = within_reach.all(axis=1)
        points = np.where(within_reach[:, None], points, self.start)
        free = self._free(points)
        parameters = self.held | self.unconstrained.values(free)
        height, misfit = self.marginal.constant_and_misfit(parameters, len(free), True)
        height -= misfit / 2 if self.freedom is None else self.freedom / 2 * np.log(misfit)
        height += self.unconstrained.log_prior(free, parameters)
        height += np.log(np.cosh(points[:, self.correlations])).sum(axis=1)
        return np.where(within_reach & np.isfinite(height), height, -np.inf)

    def gradient(self, points: Array) -> Array:
        """By forward differences, which are enough to shape a proposal."""
        nudges = _NUDGE * np.eye(len(self.start) + 1, len(self.start), -1)
        heights = self.log_density((points + nudges[:, None]).reshape(-1, len(self.start))).reshape(len(nudges), -1)
        return (heights[1:] - heights[0]).T / _NUDGE

    def mode(self) -> Mode:
        """Roughly, since the proposal is fitted further from there."""
        centre = self.start
        for _ in range(50):
            centre, previous = ascend(self.log_density, centre), centre
            if np.abs(centre - previous).max() < 0.2:
                break
        curvatures, directions = np.linalg.eigh(-derivatives(self.log_density, centre)[1])
        return Mode(centre, (directions * np.sqrt(curvatures.clip(0.1))).T)

    def completed(self, points: Array, rng: np.random.Generator) -> tuple[Array, Parameters]:
        """Theta and all the parameters, with what was integrated out drawn given each point."""
        marginal, parameters = self.marginal, self.held | self.unconstrained.values(self._free(points))
        theta, multiple = np.empty((len(points), 1, marginal.model.size)), np.ones(len(points))
        seed = rng.integers(2**63)

        def fill(at: slice) -> None:
            # Each batch has its own stream, so the draws do not depend on the threads.
            stream, count = np.random.default_rng([seed, at.start]), at.stop - at.start
            factor = marginal.factor(at_draws(parameters, at), count)[0]
            noise = stream.standard_normal(theta[at].shape)
            if self.freedom is not None:
                multiple[at] = np.sqrt(marginal.misfit(factor) / stream.chisquare(self.freedom, count))
                noise *= multiple[at, None, None]
            theta[at] = marginal.theta(factor, noise)

        marginal.in_batches(fill, len(theta))
        return theta, parameters | {SIGMA: parameters[SIGMA] * multiple[:, None]}
