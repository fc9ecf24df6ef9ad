"""For Gaussian noise and Normal priors: Metropolis on the parameters with theta integrated out, then theta exactly."""

import numpy as np

from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model
from regzoo.models.parameters import Unconstrained, at_draws
from regzoo.models.threads import thread_map
from regzoo.models.types import Array

from ..density.joint import ONLY_IN_PYMC
from ..density.marginal import GaussianMarginal, is_gaussian
from ..optimize.ascend import ascend, derivatives
from ..optimize.initial import initial_point
from . import metropolis
from .run import Draws, Run
from .target import Mode, Target

# Each proposal costs a factorisation, which must be cheap.
_MOST_DENSE = 80
# No log scale is believed beyond this, where factorisations would fail.
_REACH = 25.0


def obstacle(model: Model) -> str | None:
    if not (is_gaussian(model, with_prior=True) and model.learned):
        return "it needs Gaussian noise on one target, Normal priors, and something to learn"
    if not all(parameter.in_numpy for parameter in model.learned):
        return ONLY_IN_PYMC
    eliminated = np.count_nonzero(model.coordinates.blocks >= 0) if model.coordinates.levels else 0
    few = sum(own.size for own in model.learned) <= metropolis.FEW_DIMENSIONS and model.size - eliminated <= _MOST_DENSE
    return None if few else "it is for a few scales, and few coefficients beside the largest factor's"


def draw(model: Model, run: Run) -> Draws | None:
    marginal, unconstrained = GaussianMarginal(model, with_prior=True), Unconstrained(model.learned)
    start = initial_point(model)[1]
    for term in model.predictor.terms:
        start |= {own.name: np.zeros(own.size) for own in term.parameters}
        start |= {term.scale_name: np.full(term.scale.size, 0.5 if term.relative else 0.5 * start[SIGMA])}
    first = unconstrained.free(start)

    def log_density(free: Array) -> Array:
        within_reach = np.abs(free - first).max(axis=1) < _REACH
        free = np.where(within_reach[:, None], free, first)
        parameters = model.fixed | unconstrained.values(free)
        height = marginal.log_likelihood(parameters, len(free), True) + unconstrained.log_prior(free, parameters)
        return np.where(within_reach & np.isfinite(height), height, -np.inf)

    def gradient(free: Array) -> Array:
        nudges = 1e-4 * np.eye(len(first))[:, None, None] * np.array([1, -1])[:, None, None]
        heights = log_density((free + nudges).reshape(-1, len(first))).reshape(len(first), 2, -1)
        return (heights[:, 0] - heights[:, 1]).T / 2e-4

    centre = first
    for _ in range(50):
        centre, previous = ascend(log_density, centre), centre
        if np.abs(centre - previous).max() < 0.01:
            break
    curvatures, directions = np.linalg.eigh(-derivatives(log_density, centre)[1])
    mode = Mode(centre, (directions * np.sqrt(curvatures.clip(0.1))).T)
    chains = metropolis.sample(Target(log_density, gradient, len(first), len(first), 4096), [mode], run)
    if chains is None:
        return None
    learned = unconstrained.values(chains.points.reshape(-1, len(first)))
    theta = run.rng.standard_normal((run.chains * run.draws, 1, model.size))

    def fill(at: slice) -> None:
        factor = marginal.factor(model.fixed | at_draws(learned, at), at.stop - at.start)[0]
        theta[at] = marginal.theta(factor, theta[at])

    thread_map(fill, marginal.batches(len(theta)))
    return Draws.of(model, run.by_chain(theta), learned, accepted=chains.moved)
