"""How often each step runs, and how far it moves. This changes how fast a chain mixes, never what it converges to."""

from typing import Any, NamedTuple

from regzoo.models.priors import Density, Penalty, PositivePrior

from .problem import Problem
from .random_walk import Walk, new_walk


class Tuning(NamedTuple):
    warm_up: int
    sweeps: int  # For each draw.
    overrelax: bool
    single_rounds: int  # In each sweep.
    growth: Walk
    collapsed: Walk
    sigma: Walk
    centred: Walk
    stretch: Walk


def tuning_for(problem: Problem, prior: Any, learns_sigma: bool, well_informed: bool) -> Tuning:
    """`prior` is the scale mixture. `well_informed` says that the data rule out a scale near zero."""
    wide, augmented = len(problem.columns) > len(problem.response), len(problem.shape) > 0
    learned, mixed = isinstance(prior.scale, PositivePrior), len(problem.relative) - len(problem.fixed_variance)
    centred, conjugate = learned and isinstance(prior, Density), problem.sigma_dof > 0
    # Each collapsed move costs a factorisation, which pays only where centred moves are slow or impossible.
    collapsed = learned and not (centred and well_informed)
    # Each of these halves the pace of mixing. Heavy tails let a coefficient rest near zero or far from it.
    slow_precisions, slow_scale = augmented and not learned, wide and centred and not augmented
    heavy_tails = not isinstance(prior, Penalty) and not prior.single_rounds
    return Tuning(
        warm_up=200 if (collapsed or augmented or wide) and not prior.single_rounds else 100,
        sweeps=2 if slow_precisions or slow_scale or heavy_tails else 1,
        overrelax=wide,
        single_rounds=prior.single_rounds,
        growth=new_walk(3 if centred else 0, step_size=0.2),
        collapsed=new_walk((3 if centred else 1) if collapsed else 0, step_size=0.5),
        sigma=new_walk(2 if learns_sigma and not conjugate else 0, step_size=2 / (problem.free_rows + 1) ** 0.5),
        centred=new_walk(3 if centred else 0, step_size=2 / (mixed + 1) ** 0.5),
        stretch=new_walk(2 if learned else 0, step_size=0.3),
    )
