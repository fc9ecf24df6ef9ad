"""The Gaussian update: a least-squares problem under unit noise, and a Normal prior on its coefficients."""

from typing import Protocol

import numpy as np

from regzoo.models.data.least_squares import Factor, LeastSquares
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.types import Array

from .blocked import BlockedSystem
from .spectrum import Spectrum

# The t at which a system for one prior precision is used.
ONE = np.ones(1)


class GaussianSystem(Protocol):
    """The posterior of theta under a prior precision of `fixed + t * varying`. Results have a first axis of t."""

    @property
    def targets(self) -> int: ...

    def mean(self, t: Array) -> Array: ...

    def scatter(self, t: Array, power: int = 1) -> Array:
        """Cross-products of residuals at the mean, with the varying prior's penalty (power 1) or without (power 2)."""

    def log_occam_factor(self, t: Array) -> Array:
        """Half the log of |prior precision| / |posterior precision|. A flat prior counts as a precision of 1."""

    def effective_size(self, t: Array) -> Array:
        """The number of coefficients, less what the varying prior takes from them."""

    def rough_variance(self, t: Array) -> Array:
        """Of all the coefficients together, to within a factor that does not grow with t."""

    def draw(self, t: Array, chol: Array, rng: np.random.Generator) -> Array:
        """One theta for each t, under noise with the Cholesky factor `chol`."""

    def marginals(self, linear: LinearMap, t: Array) -> tuple[Array, Array]:
        """The mean (t, target, output) and the variance (t, output) of a linear map of theta."""


def gaussian_system(problem: LeastSquares, fixed: Array, loc: Array, varying: Array | None = None) -> GaussianSystem:
    """An infinite `fixed` precision pins a coefficient at its `loc`. With nothing `varying`, use it at `ONE`."""
    if not isinstance(problem, Factor):
        return BlockedSystem(problem.equations, fixed, 0 * loc if varying is None else varying, loc)
    return Spectrum.at(problem, fixed, loc) if varying is None else Spectrum.of(problem, fixed, varying, loc)
