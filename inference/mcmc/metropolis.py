"""Independence Metropolis. All proposals are made first and scored together, in one pass over the rows."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from regzoo.models.errors import NoAnswerError
from regzoo.models.likelihoods import Gaussian
from regzoo.models.model import Model
from regzoo.models.threads import slices
from regzoo.models.types import Array

from ..exact import conjugate
from ..optimize.rough import sampler_starts
from . import gibbs
from .preconditioner import Whitened, has_funnel, obstacle
from .proposal import WIDTH, Proposal
from .run import Draws, Run, Struggling

__all__ = ["draw", "obstacle"]

_PILOT = 256
_BURN_IN = 16
# Below this share of effective proposals, HMC does better for the same work.
_LEAST_EFFICIENCY = 0.4
_CLOSE_FIT = 0.6
# In this few dimensions a wide proposal and many steps for each draw can follow any skew.
_FEW_DIMENSIONS = 10
_WIDE_SHARE = 0.8
_LONGEST_STAY = 25


@dataclass(frozen=True, eq=False)
class _Source:
    """Proposals around one mode. Where there are two, each covers its own range of sigma."""

    target: Whitened
    proposal: Proposal
    sigmas: tuple[float, float] | None = None

    def propose(self, count: int, run: Run, done: float = 0.0, part: float = 0.0) -> tuple[Array, Array]:
        """Whitened points and their log importance weights. They take the run from `done` to `done + part`."""
        z, model, densities = self.proposal.draw(count, run.rng), self.target.posterior.model, []
        # In memory, score in batches of a fraction of a second, for the progress bar and for Ctrl-C.
        for at in slices(count, max(10**8 // model.n // 256, 1) * 256 if model.rows.in_memory else count):
            densities.append(self.target.log_density(z[at]))
            run.progress(done + part * at.stop / count)
        log_weights = np.concatenate(densities) - self.proposal.log_density(z)
        if self.sigmas is None:
            return z, log_weights
        sigma = self.target.posterior.split(self.target.points(z))[1]["sigma"][:, 0]
        inside = (self.sigmas[0] <= sigma) & (sigma < self.sigmas[1])
        return z, np.where(inside, log_weights + np.linalg.slogdet(self.target.axes)[1], -np.inf)


def draw(model: Model, run: Run) -> Draws:
    if has_funnel(model):
        if run.may_give_up:
            raise Struggling
        raise NoAnswerError(
            "Metropolis proposals cannot reach the neck that a learned scale has near zero, which these data do "
            "not rule out. Fix scale=, or use method='auto' with the rows in memory."
        )
    fits = sorted(sampler_starts(model), key=lambda fit: fit.parameters.get("sigma", 0))
    targets = [Whitened.fit(model, fit, run.rng) for fit in fits]
    size = len(targets[0].centre)
    few, share = size <= _FEW_DIMENSIONS, min(max(0.4 / size, 0.01), 0.2)
    if len(fits) == 2:
        border = math.sqrt(fits[0].parameters["sigma"] * fits[1].parameters["sigma"])
        proposals = [Proposal.guarding(target, _WIDE_SHARE if few else share) for target in targets]
        sources = list(map(_Source, targets, proposals, [(0, border), (border, math.inf)]))
        # No other engine can move between the modes, so there is none to give way to.
        return _chains(sources, _LEAST_EFFICIENCY / 8, replace(run, may_give_up=False))

    (target,) = targets
    if (
        run.may_give_up
        and isinstance(model.likelihood, Gaussian)
        and conjugate.obstacle(model)
        and not gibbs.obstacle(model)
    ):
        # Gibbs is at home with these priors, so give way to it unless the proposal fits closely.
        return _chains([_Source(target, Proposal.guarding(target, share))], _CLOSE_FIT, run)
    try:
        source = _Source(target, Proposal.guarding(target, share))
        return _chains([source], _LEAST_EFFICIENCY, replace(run, may_give_up=run.may_give_up or few))
    except Struggling:
        if not few:
            raise
    # Each round can reach only so far into a long tail, so go on until the proposal has twice stood still.
    still = 0
    for _ in range(12):
        before, target = target, _moment_matched(target, run)
        growth = np.linalg.svd(np.linalg.solve(before.axes.T, target.axes.T), compute_uv=False)
        if (still := still + (np.abs(np.log(growth)).max() < 0.15)) == 2:
            break
    return _chains([_Source(target, Proposal.guarding(target, _WIDE_SHARE))], _LEAST_EFFICIENCY / 6, run)


def _moment_matched(target: Whitened, run: Run) -> Whitened:
    z, log_weights = _Source(target, Proposal(_WIDE_SHARE, target.axes[:0])).propose(16 * _PILOT, run)
    # Capped, so that one lucky proposal cannot collapse the covariance.
    weights = softmax(np.minimum(log_weights, np.sort(log_weights)[-4]))
    z = z if target.bends is None else target.bends(z)[0]
    cov = np.atleast_2d(np.cov(z.T, aweights=weights, bias=True)) + 0.01 * np.eye(z.shape[1])
    axes = np.linalg.cholesky(cov).T @ target.axes / WIDTH
    return Whitened(target.posterior, target.centre + weights @ z @ target.axes, axes)


def _chains(sources: list[_Source], least_efficiency: float, run: Run) -> Draws:
    posterior = sources[0].target.posterior
    # The more uneven the weights may be, the longer the pilot that it takes to tell.
    pilot = round(_PILOT * max(_LEAST_EFFICIENCY / least_efficiency, 1) ** 2)
    efficiency = _efficiency(np.concatenate([source.propose(pilot, run)[1] for source in sources]))
    if run.may_give_up and efficiency < least_efficiency:
        raise Struggling
    # The worse the proposal, the more steps to take for each kept draw.
    thin = min(math.ceil(3 * (1 / efficiency - 1) + 1e-9), round(2.4 / least_efficiency))
    length = _BURN_IN + run.draws * thin
    kept, log_weights, points = [], [], []
    # In memory, a chain at a time bounds the memory; on partitioned data, all at once is one pass.
    together = 1 if posterior.model.rows.in_memory and length * posterior.size > 2**22 else run.chains
    for first in range(0, run.chains, together):
        proposed, weights = _propose(sources, together * length, run, first / run.chains, together / run.chains)
        for at in slices(len(proposed), length):
            kept.append(_chain(weights[at], run.rng)[_BURN_IN::thin])
            points.append(proposed[at][kept[-1]])
        log_weights.append(weights)

    moved, efficiency = np.diff(kept, axis=1, prepend=-1) != 0, _efficiency(np.concatenate(log_weights))
    longest_stay = np.diff(np.flatnonzero(np.append(moved, True))).max()
    if run.may_give_up and (longest_stay > _LONGEST_STAY or efficiency < 0.7 * least_efficiency):
        raise Struggling
    if not posterior.model.rows.in_memory and efficiency < 0.02:
        raise NoAnswerError(
            "The Metropolis chains mix too badly to be trusted: the posterior is far from the Normal that proposes to "
            f"them, and only {moved.mean():.1%} of draws moved. Other engines need the rows in memory. Use a "
            "tighter prior or fewer terms, or build the model from data.compute()."
        )
    return sources[0].target.draws(np.array(points), accepted=moved)


def _propose(sources: list[_Source], count: int, run: Run, done: float, part: float) -> tuple[Array, Array]:
    """Points of the posterior, each from a source taken at random, and their log weights."""
    batches = [source.propose(count, run, done, part) for source in sources]
    points = [source.target.points(z) for source, (z, _) in zip(sources, batches, strict=True)]
    if len(sources) == 1:
        return points[0], batches[0][1]
    second = run.rng.random(count) < 0.5
    return np.where(second[:, None], points[1], points[0]), np.where(second, batches[1][1], batches[0][1])


def _efficiency(log_weights: Array) -> float:
    weights = np.exp(log_weights - log_weights.max())
    return float(np.nan_to_num(weights.mean() ** 2 / np.mean(weights**2), nan=1e-9))


def _chain(log_weights: Array, rng: np.random.Generator) -> Array:
    """The index of the proposal at which the chain stands after each step."""
    here, height, visited = 0, -math.inf, []
    slacks = rng.exponential(size=len(log_weights)).tolist()
    for at, weight in enumerate(log_weights.tolist()):
        if weight + slacks[at] > height:
            here, height = at, weight
        visited.append(here)
    return np.array(visited)
