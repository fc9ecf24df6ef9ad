"""Independence Metropolis. All proposals are made first and scored together, in one pass over the rows."""

import math

import numpy as np
from scipy.special import gammaln

from regzoo.models.errors import NoAnswerError
from regzoo.models.model import Model
from regzoo.models.threads import slices
from regzoo.models.types import Array

from .run import Draws, Run, Struggling
from .whitened import Whitened, has_funnel, obstacle

__all__ = ["draw", "obstacle"]

_PILOT = 256
_BURN_IN = 16
# The proposal has a Student-t part, which keeps weights bounded in tails heavier than a Normal's.
_GUARD_DOF, _GUARD_WIDTH = 4.0, 1.5
# Below this share of effective proposals, HMC does better for the same work.
_LEAST_EFFICIENCY = 0.4


def draw(model: Model, run: Run) -> Draws:
    if has_funnel(model):
        if run.picky:
            raise Struggling
        raise NoAnswerError(
            "Metropolis proposals cannot reach the neck that a learned scale has near zero, which these data do "
            "not rule out. Fix scale=, or use method='auto' with the rows in memory."
        )
    target = Whitened.fit(model, run.rng)
    efficiency = _efficiency(_propose(target, _PILOT, run)[1])
    if run.picky and efficiency < _LEAST_EFFICIENCY:
        raise Struggling
    # The worse the proposal, the more steps to take for each kept draw.
    thin = min(math.ceil(3 * (1 / efficiency - 1) + 1e-9), 6)
    length = _BURN_IN + run.draws * thin
    proposals, log_weights = _propose(target, run.chains * length, run, report=True)

    kept = np.array(
        [_chain(log_weights[at], run.rng)[_BURN_IN::thin] + at.start for at in slices(len(proposals), length)]
    )
    moved = np.diff(kept, axis=1, prepend=-1) != 0
    longest_stay = np.diff(np.flatnonzero(np.append(moved, True))).max()
    if run.picky and (longest_stay > 30 or _efficiency(log_weights) < _LEAST_EFFICIENCY / 2):
        raise Struggling
    if not model.rows.in_memory and _efficiency(log_weights) < 0.02:
        raise NoAnswerError(
            "The Metropolis chains mix too badly to be trusted: the posterior is far from the Normal that proposes to "
            f"them, and only {moved.mean():.1%} of draws moved. Other engines need the rows in memory. Use a "
            "tighter prior or fewer terms, or build the model from data.compute()."
        )
    return target.draws(proposals[kept], accepted=moved)


def _propose(target: Whitened, count: int, run: Run, report: bool = False) -> tuple[Array, Array]:
    size, dof = len(target.centre), _GUARD_DOF
    share = min(max(0.6 / size, 0.02), 0.3)
    z = run.rng.standard_normal((count, size))
    guarded = run.rng.random(count) < share
    z[guarded] *= _GUARD_WIDTH * np.sqrt(dof / run.rng.chisquare(dof, (guarded.sum(), 1)))
    squares = np.einsum("ij,ij->i", z, z)
    normal = math.log(1 - share) - squares / 2 - size / 2 * math.log(2 * math.pi)
    width = dof * _GUARD_WIDTH**2
    constant = (
        math.log(share) + gammaln((dof + size) / 2) - gammaln(dof / 2) - size / 2 * math.log(width * math.pi)
    )
    proposal = np.logaddexp(normal, constant - (dof + size) / 2 * np.log1p(squares / width))

    # In memory, score in batches of a fraction of a second, for the progress bar and for Ctrl-C.
    model, densities = target.posterior.model, []
    for at in slices(count, max(10**8 // model.n // 256, 1) * 256 if model.rows.in_memory else count):
        densities.append(target.log_density(z[at]))
        run.progress(at.stop / count * report)
    return z, np.concatenate(densities) - proposal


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
