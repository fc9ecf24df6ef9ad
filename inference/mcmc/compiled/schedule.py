"""How often each step runs. The counts change how fast a chain mixes, and never what it converges to."""

from typing import NamedTuple

from .problem import Problem


class Schedule(NamedTuple):
    warm_up: int
    sweeps: int  # For each draw. The rest are for each sweep.
    growth_moves: int
    collapsed_moves: int
    sigma_moves: int
    overrelax: bool
    centred_moves: int
    single_rounds: int
    stretch_moves: int  # In each single round.


def schedule_for(
    problem: Problem,
    *,
    learns_sigma: bool,
    learns_scale: bool,
    has_density: bool,
    log_concave: bool,
    well_informed: bool,
    single_rounds: int,
) -> Schedule:
    """The last four describe the mixture: its marginal density, and whether the data rule out a scale near zero."""
    wide, augmented = len(problem.columns) > len(problem.response), len(problem.shape) > 0
    centred_moves = 3 if learns_scale and has_density else 0
    # Each collapsed move costs a factorisation, which pays only where centred moves are slow or impossible.
    if not learns_scale or (has_density and well_informed):
        collapsed_moves = 0
    else:
        collapsed_moves = 3 if has_density else 1
    # Each of these halves the pace of mixing. Heavy tails let a coefficient rest near zero or far from it.
    slow_precisions = augmented and not learns_scale
    slow_scale = wide and not augmented and centred_moves > 0
    heavy_tails = not log_concave and not single_rounds
    return Schedule(
        warm_up=200 if (collapsed_moves or augmented or wide) and not single_rounds else 100,
        sweeps=2 if slow_precisions or slow_scale or heavy_tails else 1,
        growth_moves=centred_moves,
        collapsed_moves=collapsed_moves,
        sigma_moves=2 if learns_sigma and not problem.sigma_dof else 0,
        overrelax=wide,
        centred_moves=centred_moves,
        single_rounds=single_rounds,
        stretch_moves=2 if learns_scale else 0,
    )
