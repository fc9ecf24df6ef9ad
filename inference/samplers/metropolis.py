"""Independence Metropolis. All proposals are made first and scored together, in one pass over the rows."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from regzoo.models.errors import NoAnswerError
from regzoo.models.model import Model
from regzoo.models.threads import slices
from regzoo.models.types import Array

from .proposal import WIDTH, Proposal
from .run import Draws, Run, Struggling
from .whitened import Whitened, has_funnel, obstacle

__all__ = ["draw", "obstacle"]

_PILOT = 256
_BURN_IN = 16
# Below this share of effective proposals, HMC does better for the same work.
_LEAST_EFFICIENCY = 0.4
# In this few dimensions a wide proposal and many steps for each draw can follow any skew.
_FEW_DIMENSIONS = 10
_LONGEST_STAY = 25


def draw(model: Model, run: Run) -> Draws:
    if has_funnel(model):
        if run.picky:
            raise Struggling
        raise NoAnswerError(
            "Metropolis proposals cannot reach the neck that a learned scale has near zero, which these data do "
            "not rule out. Fix scale=, or use method='auto' with the rows in memory."
        )
    target = Whitened.fit(model, run.rng)
    size = len(target.centre)
    try:
        picky = run.picky or size <= _FEW_DIMENSIONS
        return _chains(target, min(max(0.4 / size, 0.01), 0.2), _LEAST_EFFICIENCY, replace(run, picky=picky))
    except Struggling:
        if size > _FEW_DIMENSIONS:
            raise
    for _ in range(3):
        target = _moment_matched(target, run)
    return _chains(target, 0.8, _LEAST_EFFICIENCY / 4, run)


def _moment_matched(target: Whitened, run: Run) -> Whitened:
    z, log_weights = _propose(target, Proposal(0.8, target.axes[:0]), 8 * _PILOT, run)
    # Capped, so that one lucky proposal cannot collapse the covariance.
    weights = softmax(np.minimum(log_weights, np.sort(log_weights)[-10]))
    z = z if target.bends is None else target.bends(z)[0]
    cov = np.atleast_2d(np.cov(z.T, aweights=weights, bias=True)) + 0.01 * np.eye(z.shape[1])
    axes = np.linalg.cholesky(cov).T @ target.axes / WIDTH
    return Whitened(target.posterior, target.centre + weights @ z @ target.axes, axes)


def _chains(target: Whitened, share: float, least_efficiency: float, run: Run) -> Draws:
    """`share` of the proposals come from the Student-t."""
    proposal = Proposal.guarding(target, share)
    efficiency = _efficiency(_propose(target, proposal, _PILOT, run)[1])
    if run.picky and efficiency < least_efficiency:
        raise Struggling
    # The worse the proposal, the more steps to take for each kept draw.
    thin = min(math.ceil(3 * (1 / efficiency - 1) + 1e-9), round(2.4 / least_efficiency))
    length = _BURN_IN + run.draws * thin
    kept, log_weights, points = [], [], []
    # In memory, a chain at a time bounds the memory; on partitioned data, all at once is one pass.
    together = (
        1 if target.posterior.model.rows.in_memory and length * len(target.centre) > 2**22 else run.chains
    )
    for first in range(0, run.chains, together):
        proposals, weights = _propose(
            target, proposal, together * length, run, first / run.chains, together / run.chains
        )
        for at in slices(len(proposals), length):
            kept.append(_chain(weights[at], run.rng)[_BURN_IN::thin])
            points.append(proposals[at][kept[-1]])
        log_weights.append(weights)

    moved, efficiency = np.diff(kept, axis=1, prepend=-1) != 0, _efficiency(np.concatenate(log_weights))
    longest_stay = np.diff(np.flatnonzero(np.append(moved, True))).max()
    if run.picky and (longest_stay > _LONGEST_STAY or efficiency < least_efficiency / 2):
        raise Struggling
    if not target.posterior.model.rows.in_memory and efficiency < 0.02:
        raise NoAnswerError(
            "The Metropolis chains mix too badly to be trusted: the posterior is far from the Normal that proposes to "
            f"them, and only {moved.mean():.1%} of draws moved. Other engines need the rows in memory. Use a "
            "tighter prior or fewer terms, or build the model from data.compute()."
        )
    return target.draws(np.array(points), accepted=moved)


def _propose(
    target: Whitened, proposal: Proposal, count: int, run: Run, done: float = 0.0, part: float = 0.0
) -> tuple[Array, Array]:
    """Points and their log importance weights. They take the run from `done` to `done + part`."""
    z = proposal.draw(count, run.rng)
    # In memory, score in batches of a fraction of a second, for the progress bar and for Ctrl-C.
    model, densities = target.posterior.model, []
    for at in slices(count, max(10**8 // model.n // 256, 1) * 256 if model.rows.in_memory else count):
        densities.append(target.log_density(z[at]))
        run.progress(done + part * at.stop / count)
    return z, np.concatenate(densities) - proposal.log_density(z)


def _efficiency(log_weights: Array) -> float:
    weights = np.exp(log_weights - log_weights.max())
    return float(np.nan_to_num(weights.mean() ** 2 / np.mean(weights**2), nan=1e-9))


def _chain(log_weights: Array, rng: np.random.Generator) -> Array:
    """The index of the proposal at which the chain stands after each step."""
    here, height, visited = 0, -math.inf, []
    for at, (weight, slack) in enumerate(
        zip(log_weights.tolist(), rng.exponential(size=len(log_weights)).tolist(), strict=True)
    ):
        if weight + slack > height:
            here, height = at, weight
        visited.append(here)
    return np.array(visited)
