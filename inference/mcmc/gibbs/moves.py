"""What the steps of a sweep share: the chain's state, Metropolis moves, and the prior variances."""

import math
from typing import Any

import numpy as np

from regzoo.models.types import Array

from ...linalg.kernels import kernel
from .problem import Problem

# Positions in the state vector. A step is the width of one kind of move, tuned during warm-up.
SIGMA, SCALE, SIGMA_STEP, COLLAPSED_STEP, CENTRED_STEP, STRETCH_STEP, GROWTH_STEP, ADAPTING = range(8)


def initial_state(sigma: float, scale: float, rows: int, coefficients: int) -> Array:
    return np.array([sigma, scale, 2 / math.sqrt(rows), 0.5, 2 / math.sqrt(coefficients + 1), 0.3, 0.2, 1.0])


@kernel
def propose(value: float, step: float, density: Any, constants: Array, rng: np.random.Generator) -> tuple[float, float]:
    """A new value, and its gain in log prior on the log scale. Avoiding tiny moves makes it more efficient."""
    jump = step * (0.3 * rng.standard_normal() + (0.95 if rng.random() < 0.5 else -0.95))
    both = np.full(2, value)
    both[1] *= math.exp(jump)
    heights = density(both, constants)
    return both[1], heights[1] - heights[0] + jump


@kernel
def accept(gain: float, state: Array, step: int, rng: np.random.Generator) -> bool:
    accepted = gain > -rng.standard_exponential()
    if state[ADAPTING]:
        state[step] *= 1.13 if accepted else 0.94
    return accepted


@kernel
def variances(problem: Problem, variance_of: Any, latent: Array, scale: float, sigma: float) -> Array:
    """The prior variances of all but the flat coefficients, in units of the noise's."""
    mixture = variance_of(latent, scale, problem.prior_constants)
    fixed, variance = len(problem.fixed_variance), np.empty(len(problem.absolute))
    for j in range(len(variance)):
        own = problem.fixed_variance[j] if j < fixed else mixture[j - fixed]
        variance[j] = max(own / (sigma * sigma) if problem.absolute[j] else own, 1e-200)
    return variance


@kernel
def mixture_coefficients(problem: Problem, coef: Array, sigma: float, scale: float) -> Array:
    """Those of the scale mixture, over `scale`, and over sigma too if its prior is relative."""
    own = coef[problem.flat + len(problem.fixed_variance) :].copy()
    for j in range(len(own)):
        own[j] /= scale if problem.absolute[-1] else scale * sigma
    return own
