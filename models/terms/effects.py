"""Terms that a point estimate integrates out: group effects and the penalised parts of smooths."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np

from ..likelihoods.base import SIGMA
from ..parameters import Correlation, Parameter
from ..priors import LKJ
from ..priors.correlation import correlation_matrix
from ..types import Array, Parameters
from .term import Term

# Keeps a correlation matrix invertible where maximum likelihood puts a correlation at 1.
_RIDGE = 1e-8


@dataclass(frozen=True, eq=False)
class Effects(Term):
    """Normal coefficients that are not reported as such. `label` is how the formula spells them."""

    label: str = ""
    integrated = True


@dataclass(frozen=True, eq=False)
class Smooth(Effects):
    """`straight` counts the columns of its part that is not penalised, which other terms hold."""

    straight: int = 1


@dataclass(frozen=True, eq=False)
class Grouped(Effects):
    """For each level of a factor, a few coefficients with one covariance. Theta holds them column by column.

    Attributes:
        group: Its position among the encoder's groups.
        slots: The positions of its columns among that group's.
        columns: Their names.
        to_effects: Takes a level's coefficients to its effects in the user's units.
    """

    group: int = 0
    factor: str = ""
    slots: tuple[int, ...] = (0,)
    columns: tuple[str, ...] = ()
    to_effects: Array = field(default_factory=lambda: np.ones((1, 1)))

    @property
    def correlated(self) -> bool:  # type: ignore[override]
        return len(self.columns) > 1

    @cached_property
    def by_level(self) -> Array:
        """Positions in theta, by level and column."""
        return self.index.reshape(len(self.columns), -1).T

    @cached_property
    def scale(self) -> Parameter:
        if not self.correlated:
            return Parameter(self.scale_name, self.prior.scale)
        return Parameter(self.scale_name, self.prior.scale, dimension=f"{self.name}_column", labels=self.columns)

    @cached_property
    def corr(self) -> Parameter:
        count, pairs = len(self.columns), tuple(map(",".join, combinations(self.columns, 2)))
        return Parameter(f"{self.name}_corr", LKJ(2, count), Correlation(count), f"{self.name}_pair", pairs)

    @property
    def parameters(self) -> list[Parameter]:
        return [*super().parameters, self.corr] if self.correlated else super().parameters

    def own_scale(self, parameters: Parameters) -> Array:
        if not (self.correlated and self.learned):
            return super().own_scale(parameters)
        return np.repeat(parameters[self.scale_name], len(self.by_level), axis=-1)[..., None, :] * self.unit

    def sd(self, parameters: Parameters) -> Array:
        """Of each column's coefficients, along the last axis."""
        scale = np.asarray(parameters[self.scale_name] if self.learned else self.prior.scale) * self.unit
        return scale * (parameters[SIGMA] if self.relative else 1.0) * np.ones(len(self.columns))

    def covariance(self, parameters: Parameters) -> Array:
        """Of one level's coefficients, or a stack of them."""
        sd = self.sd(parameters)
        corr = correlation_matrix(np.asarray(parameters[self.corr.name]) * (1 - _RIDGE)) if self.correlated else 1.0
        return sd[..., :, None] * sd[..., None, :] * corr

    def effect_covariance(self, parameters: Parameters) -> Array:
        """In the user's units."""
        cov, both_sides = self.covariance(parameters), np.kron(self.to_effects, self.to_effects)
        # One product serves a whole stack.
        return (cov.reshape(-1, len(both_sides)) @ both_sides.T).reshape(cov.shape)

    def log_density(self, theta: Array, parameters: Parameters) -> Array:
        if not self.correlated:
            return super().log_density(theta, parameters)
        coef, cov = theta[..., 0, self.by_level], self.covariance(parameters)
        distance = (coef @ np.linalg.inv(cov) * coef).sum(axis=(-2, -1))
        return -0.5 * (distance + len(self.by_level) * np.linalg.slogdet(2 * np.pi * cov)[1])
