"""Independence Metropolis. All proposals are made first and scored together, in one pass over the data.

The efficiency of a proposal is the effective sample size of its importance weights, as a share of their number.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from regzoo.models.threads import slices
from regzoo.models.types import Array

from .mixture import Mixture
from .preconditioner import Preconditioner
from .proposal import Proposal
from .run import GOOD_EFFICIENCY, Run
from .target import Mode, Target

# In this few dimensions a wide proposal and many steps for each draw can follow any skew.
FEW_DIMENSIONS = 10
_WIDE_T_SHARE = 0.8
_PILOT = 256
_MOST_ADAPTATIONS = 12
_BURN_IN = 16
_LONGEST_STAY = 25
_MOST_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class Chains:
    """`points` and `moved` are by chain and draw."""

    points: Array
    moved: Array
    efficiency: float


def sample(target: Target, modes: Sequence[Mode], run: Run) -> Chains | None:
    """None if the run may give up and no proposal reaches its least efficiency."""
    # A Student-t point is nearly always wasted in many dimensions, so it gets a smaller share there.
    t_share = min(max(0.4 / target.dimension, 0.01), 0.2)
    components = [Proposal.around(Preconditioner.fit(target, mode, run.rng), t_share) for mode in modes]
    if len(modes) == 1:
        mixture = Mixture.even(components)
    else:
        # Fitting can draw a component away to a heavier mode, so each mode also keeps its Laplace approximation.
        components += [Proposal.around(Preconditioner.laplace(target, mode), t_share) for mode in modes]
        mixture = Mixture.even(components)
        mixture = mixture.reweighted(*_importance_sample(target, mixture, _PILOT * len(components), run))

    if run.least_efficiency < GOOD_EFFICIENCY:
        # Before settling for a poor efficiency, see whether this proposal has a good one, and if not, adapt it.
        if chains := _run_chains(target, mixture, replace(run, may_give_up=True, least_efficiency=GOOD_EFFICIENCY)):
            return chains
        if target.dimension <= FEW_DIMENSIONS:
            mixture = _adapted(target, mixture, len(modes), run)
    return _run_chains(target, mixture, run)


def _adapted(target: Target, mixture: Mixture, count: int, run: Run) -> Mixture:
    """Population Monte Carlo: widen the first `count` components, and match them to their part of the target."""
    kept = mixture.components[count:]
    adapting = [Proposal(c.preconditioner, _WIDE_T_SHARE, c.long_tails[:0]) for c in mixture.components[:count]]
    settled_rounds = 0
    for _ in range(_MOST_ADAPTATIONS):
        mixture = replace(mixture, components=adapting + kept)
        points, log_weights = _importance_sample(target, mixture, 16 * _PILOT, run)
        own_log_weights = log_weights[:, None]
        if kept:
            mixture = mixture.reweighted(points, log_weights)
            own_log_weights = own_log_weights + mixture.log_responsibilities(points)[:, :count]
        # Truncated, so that one lucky point cannot collapse a covariance.
        weights = softmax(np.minimum(own_log_weights, np.sort(own_log_weights, axis=0)[-4]), axis=0)
        before, adapting = adapting, [c.moment_matched(points, w) for c, w in zip(adapting, weights.T, strict=True)]
        # A round can reach only so far into a long tail, so one that changes little may be chance. Wait for two.
        if max(map(_largest_log_stretch, before, adapting)) < 0.15:
            settled_rounds += 1
        if settled_rounds == 2:
            break
    return replace(mixture, components=[Proposal.around(c.preconditioner, _WIDE_T_SHARE) for c in adapting] + kept)


def _largest_log_stretch(before: Proposal, after: Proposal) -> float:
    stretches = np.linalg.svd(after.preconditioner.axes @ before.preconditioner.inverse_axes, compute_uv=False)
    return np.abs(np.log(stretches)).max()


def _run_chains(target: Target, mixture: Mixture, run: Run) -> Chains | None:
    # The more uneven the weights may be, the longer the pilot that it takes to tell.
    pilot = round(_PILOT * max(GOOD_EFFICIENCY / run.least_efficiency, 1) ** 2)
    efficiency = _efficiency(_importance_sample(target, mixture, pilot, run)[1])
    if run.may_give_up and efficiency < run.least_efficiency:
        return None
    # The worse the proposal, the more steps to take for each kept draw.
    thin = min(math.floor(3 * (1 / efficiency - 1) + 1e-9) + 1, round(2.4 / run.least_efficiency))
    length = _BURN_IN + run.draws * thin

    # A chain at a time bounds the memory, unless each would cost a pass over the data.
    too_large = target.batch_size is not None and length * target.dimension > _MOST_VALUES_AT_ONCE
    together = 1 if too_large else run.chains
    states, points, all_log_weights = [], [], []
    for first in range(0, run.chains, together):

        def progress(share: float, first: int = first) -> None:
            run.progress((first + share * together) / run.chains)

        proposed, log_weights = _importance_sample(target, mixture, together * length, run, progress)
        for chain in slices(len(proposed), length):
            states.append(_accept_or_reject(log_weights[chain], run.rng)[_BURN_IN::thin])
            points.append(proposed[chain][states[-1]])
        all_log_weights.append(log_weights)

    # The full run can meet heavy weights that the pilot missed.
    efficiency = _efficiency(np.concatenate(all_log_weights))
    moved = np.diff(states, axis=1, prepend=-1) != 0
    longest_stay = np.diff(np.flatnonzero(np.append(moved, True))).max()
    if run.may_give_up and (longest_stay > _LONGEST_STAY or efficiency < 0.7 * run.least_efficiency):
        return None
    return Chains(np.array(points), moved, efficiency)


def _importance_sample(
    target: Target, mixture: Mixture, count: int, run: Run, progress: Callable[[float], None] | None = None
) -> tuple[Array, Array]:
    """Points from the mixture, and their log importance weights."""
    points, log_proposal = mixture.draw(count, run.rng)
    log_target = np.empty(count)
    for batch in slices(count, target.batch_size or count):
        log_target[batch] = target.log_density(points[batch])
        if progress:
            progress(batch.stop / count)
    return points, log_target - log_proposal


def _efficiency(log_weights: Array) -> float:
    weights = np.exp(log_weights - log_weights.max())
    return float(np.nan_to_num(weights.mean() ** 2 / np.mean(weights**2), nan=1e-9))


def _accept_or_reject(log_weights: Array, rng: np.random.Generator) -> Array:
    """The index of the proposal at which the chain stands after each step."""
    log_uniforms = (-rng.exponential(size=len(log_weights))).tolist()
    state, current, states = 0, -math.inf, []
    for at, proposed in enumerate(log_weights.tolist()):
        if log_uniforms[at] < proposed - current:
            state, current = at, proposed
        states.append(state)
    return np.array(states)
