"""Metropolis moves of a positive number on the log scale, with a step size that is tuned during warm-up."""

import math
from typing import Any, NamedTuple

import numpy as np

from regzoo.models.types import Array

from ...linalg.compiling import kernel
from .problem import Problem

# A NumPy record of `step_size` and `adapting`, which Numba can change in place.
type Walk = Any


class Walks(NamedTuple):
    sigma: Walk
    collapsed: Walk
    centred: Walk
    stretch: Walk
    growth: Walk


def initial_walks(problem: Problem) -> Walks:
    def walk(step_size: float) -> Walk:
        return np.rec.fromrecords([(step_size, True)], names="step_size,adapting")[0]

    mixed = len(problem.relative) - len(problem.fixed_variance)
    sigma, centred = walk(2 / math.sqrt(max(problem.free_rows, 1))), walk(2 / math.sqrt(mixed + 1))
    return Walks(sigma=sigma, collapsed=walk(0.5), centred=centred, stretch=walk(0.3), growth=walk(0.2))


@kernel
def propose(walk: Walk, value: float, density: Any, constants: Array, rng: np.random.Generator) -> tuple[float, float]:
    """A new value, and the log ratio of the priors with the Jacobian. Two humps avoid tiny moves (a Bactrian kernel)."""
    jump = walk.step_size * (0.3 * rng.standard_normal() + (0.95 if rng.random() < 0.5 else -0.95))
    both = np.empty(2)
    both[0], both[1] = value, value * math.exp(jump)
    log_prior = density(both, constants)
    return both[1], log_prior[1] - log_prior[0] + jump


@kernel
def accept(walk: Walk, log_ratio: float, rng: np.random.Generator) -> bool:
    accepted = log_ratio > -rng.standard_exponential()
    if walk.adapting:
        # These balance when a third of the moves are accepted.
        walk.step_size *= 1.13 if accepted else 0.94
    return accepted
