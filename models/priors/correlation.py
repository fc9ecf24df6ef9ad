"""The prior for a correlation matrix, which is written as the correlation of each pair."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..types import Array, Tensor
from .base import Prior


@dataclass(frozen=True)
class LKJ(Prior):
    """A density proportional to det(R)^(eta - 1), for the correlation matrix R of so many variables."""

    eta: float
    variables: int

    @property
    def proper(self) -> bool:  # type: ignore[override]
        return self.eta > 0

    def log_density(self, x: Array) -> Array:
        """Up to a constant."""
        return 2 * (self.eta - 1) * np.log(np.diagonal(correlation_root(x), axis1=-2, axis2=-1)).sum(axis=-1)

    def standard_variable(self, name: str, **shape: Any) -> Tensor:
        """Adds the correlations to the graph, and returns their Cholesky factor."""
        import pymc as pm
        import pytensor.tensor as pt

        first, second = np.triu_indices(self.variables, 1)
        # The Jacobian of the map from free numbers is det(R)^((m + 1) / 2), and det(R) is 1 / prod(squares).
        power = self.eta - 1 + (self.variables + 1) / 2

        def triangle(free: Tensor) -> Tensor:
            return pt.eye(self.variables)[second, first].set(free)

        def squares(free: Tensor) -> Tensor:
            return (triangle(free) ** 2).sum(axis=1)

        def log_density(free: Tensor) -> Tensor:
            """Row i of the triangle has i free numbers, which share its density."""
            return -power * pt.log(squares(free))[second] / second

        def draw(_: Tensor) -> Tensor:
            """Each row's free numbers are multivariate t."""
            chi_squared = pm.ChiSquared.dist(2 * power - np.arange(1, self.variables))
            return pm.Normal.dist(size=len(first)) / pt.sqrt(chi_squared[second - 1])

        if self.proper:
            free = pm.CustomDist(
                f"{name}_free", dist=draw, logp=log_density, support_point=lambda *_: pt.zeros(len(first)), **shape
            )
        else:
            free = pm.Flat(f"{name}_free", **shape)
            if power:
                pm.Potential(f"{name}_lkj", log_density(free).sum())
        root = triangle(free) / pt.sqrt(squares(free))[:, None]
        pm.Deterministic(name, (root @ root.T)[first, second], **shape)
        return root

    def root_graph(self, pairs: Tensor) -> Tensor:
        """`correlation_root` in PyTensor."""
        import pytensor.tensor as pt

        first, second = np.triu_indices(self.variables, 1)
        lower = pt.zeros((self.variables, self.variables))[second, first].set(pairs)
        return pt.linalg.cholesky(lower + lower.T + (1 + 1e-14) * np.eye(self.variables))

    def free_graph(self, pairs: Tensor) -> Tensor:
        """The free numbers of `standard_variable` that give these correlations."""
        first, second = np.triu_indices(self.variables, 1)
        root = self.root_graph(pairs)
        return root[second, first] / root[second, second]

    def log_density_graph(self, pairs: Tensor) -> Tensor:
        return 2 * (self.eta - 1) * np.log(self.root_graph(pairs).diagonal()).sum()


@cache
def pairs_of(variables: int) -> tuple[Array, Array]:
    """The first and the second of each pair."""
    first, second = np.triu_indices(variables, 1)
    return first, second


def correlation_matrix(pairs: Array) -> Array:
    """One, or a stack. A stack runs fastest in memory, so that arithmetic on it has long inner loops."""
    variables = (1 + math.isqrt(1 + 8 * pairs.shape[-1])) // 2
    first, second = pairs_of(variables)
    matrix = np.ones((*pairs.shape[:-1], variables, variables), order="F")
    matrix[..., first, second] = matrix[..., second, first] = pairs
    return matrix


def correlation_root(pairs: Array) -> Array:
    """The Cholesky factor. A trace of ridge keeps a correlation that has rounded to 1 from failing a whole stack."""
    matrix = correlation_matrix(pairs)
    return np.linalg.cholesky(matrix + 1e-14 * np.eye(matrix.shape[-1]))
