"""Optional abilities of a prior. Each unlocks faster engines, which ask for these and never for a class.

The static methods are kernels: functions of one-dimensional arrays that run as they are, and that Numba can compile.
`constants` carries the prior's own numbers into them.
"""

from abc import abstractmethod

import numpy as np

from ..types import Array
from .base import Prior


class Density(Prior):
    """A log density in NumPy. Unlocks quadrature and the samplers that need no graph."""

    @property
    def constants(self) -> Array:
        return np.zeros(0)

    @staticmethod
    @abstractmethod
    def density_kernel(x: Array, constants: Array) -> Array: ...

    def log_density(self, x: Array) -> Array:
        return self.density_kernel(x, self.constants)


class PowerLaw(Prior):
    """On a positive quantity, a density of exactly x^power, which makes sigma conjugate."""

    power: float


class Differentiable(Density):
    """The slope of the standard log density. Unlocks Metropolis and HMC."""

    @abstractmethod
    def score(self, u: Array) -> Array: ...


class Penalty(Differentiable):
    """A standard log density of -(l1 |u| + l2 u^2 / 2). Unlocks the MAP solvers and paths.

    With l1 = 0 the prior is flat or Gaussian, which unlocks closed forms.
    """

    @property
    @abstractmethod
    def l1_l2(self) -> tuple[float, float]: ...

    def score(self, u: Array) -> Array:
        l1, l2 = self.l1_l2
        return -l2 * u - l1 * np.sign(u) if l1 else -l2 * u


class ScaleMixture(Prior):
    """Gaussian given latent variables. Unlocks Gibbs sampling."""

    # Cheap extra rounds in each Gibbs sweep, for latent variables that move slowly. They need two more kernels,
    # `jump_kernel` and `rescale_kernel`, as the horseshoe has.
    single_rounds = 0

    @property
    @abstractmethod
    def constants(self) -> Array: ...

    def initial_latent(self, count: int) -> Array:
        return np.ones(count)

    @staticmethod
    def variance_kernel(latent: Array, scale: float, constants: Array) -> Array:
        """The variance of each coefficient, in units of sigma if the prior is relative.

        If the prior has no `Density`, this must also take `latent` with a column for each of several scales.
        """
        return scale * scale * latent

    @staticmethod
    @abstractmethod
    def latent_kernel(coef: Array, latent: Array, scale: float, constants: Array, rng: np.random.Generator) -> Array:
        """A draw or a reversible Markov step for the latent variables, given the coefficients in the same units."""
