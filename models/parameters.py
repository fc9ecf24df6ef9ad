"""Parameters other than coefficients: the noise, a prior's scale, correlations."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .priors import LKJ, Density, Prior
from .priors.correlation import correlation_root, pairs_of
from .types import Array, Parameters


class Constraint(ABC):
    """A map from unconstrained numbers, along the last axis, onto the values that a parameter may take."""

    @abstractmethod
    def constrain(self, free: Array) -> Array: ...

    @abstractmethod
    def unconstrain(self, values: Array) -> Array: ...

    @abstractmethod
    def log_jacobian(self, free: Array) -> Array: ...


@dataclass(frozen=True)
class Positive(Constraint):
    def constrain(self, free: Array) -> Array:
        return np.exp(free)

    def unconstrain(self, values: Array) -> Array:
        return np.log(values)

    def log_jacobian(self, free: Array) -> Array:
        return free.sum(axis=-1)


@dataclass(frozen=True)
class Correlation(Constraint):
    """The correlation of each pair among so many variables.

    The free numbers fill a unit lower triangle. Its rows, scaled to length 1, are the Cholesky factor.
    """

    variables: int

    def _triangle(self, free: Array) -> Array:
        first, second = pairs_of(self.variables)
        # A stack runs fastest in memory, so that sums over the few variables have long inner loops.
        triangle = np.empty((*free.shape[:-1], self.variables, self.variables), order="F")
        triangle[:] = np.eye(self.variables)
        triangle[..., second, first] = free
        return triangle

    def constrain(self, free: Array) -> Array:
        first, second = pairs_of(self.variables)
        root = self._triangle(free)
        root /= np.linalg.norm(root, axis=-1, keepdims=True)
        return np.einsum("...ik,...jk->...ij", root, root)[..., first, second]

    def unconstrain(self, values: Array) -> Array:
        first, second = pairs_of(self.variables)
        root = correlation_root(values)
        return root[..., second, first] / root[..., second, second]

    def log_jacobian(self, free: Array) -> Array:
        return -(self.variables + 1) * np.log(np.linalg.norm(self._triangle(free), axis=-1)).sum(axis=-1)


@dataclass(frozen=True)
class Parameter:
    """A number that is fixed, or one or more that are learned under a prior.

    Attributes:
        value: The fixed number, or the prior.
        dimension: For a vector, the name of its dimension in results, along which it has `labels`.
    """

    name: str
    value: Any
    constraint: Constraint = Positive()
    dimension: str | None = None
    labels: tuple[str, ...] = ()

    @property
    def learned(self) -> bool:
        return isinstance(self.value, Prior)

    @property
    def size(self) -> int:
        return len(self.labels) or 1

    @property
    def in_numpy(self) -> bool:
        """Whether its prior can be evaluated without PyMC."""
        return not self.learned or isinstance(self.value, Density | LKJ)

    def log_prior(self, values: Array) -> Array:
        """Of each row of values."""
        if isinstance(self.value, LKJ):
            return self.value.log_density(values)
        return self.value.positive_log_density(values).sum(axis=-1)


class Unconstrained:
    """Some learned parameters as one vector of free numbers, in which optimisers and samplers move."""

    def __init__(self, parameters: Iterable[Parameter]) -> None:
        self.spans: list[tuple[Parameter, slice]] = []
        self.size = 0
        for parameter in parameters:
            self.spans.append((parameter, slice(self.size, self.size + parameter.size)))
            self.size += parameter.size

    def span(self, name: str) -> slice:
        return next(span for own, span in self.spans if own.name == name)

    def free(self, values: Parameters) -> Array:
        parts = [own.constraint.unconstrain(np.atleast_1d(values[own.name])) for own, _ in self.spans]
        return np.concatenate(parts, axis=-1) if parts else np.zeros(0)

    def values(self, free: Array) -> Parameters:
        """For a stack of free vectors, each parameter has a row for each."""
        return {own.name: own.constraint.constrain(free[..., span]) for own, span in self.spans}

    def point(self, free: Array) -> Parameters:
        """For one free vector, with plain numbers for the parameters that are not vectors."""
        values = self.values(free)
        return {own.name: values[own.name] if own.dimension else values[own.name].item() for own, _ in self.spans}

    def log_prior(self, free: Array, values: Parameters) -> Any:
        """The density of the free numbers, whose `values` are given."""
        return sum(
            own.log_prior(values[own.name]) + own.constraint.log_jacobian(free[..., span]) for own, span in self.spans
        )


def at_draws(parameters: Parameters, draws: slice | Array) -> Parameters:
    """Some rows of a stack of parameters. Those that are the same in all rows stay as they are."""
    return {name: value[draws] if np.ndim(value) > 1 else value for name, value in parameters.items()}
