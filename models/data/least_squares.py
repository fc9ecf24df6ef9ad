"""A least-squares problem, without its rows: all that Gaussian noise needs, and one Newton step for other noise.

Theta is by target and coefficient, with any axes of draws before those.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..types import Array, Matrix
from .linear_map import LinearMap


class LeastSquares(ABC):
    @abstractmethod
    def scatter(self, theta: Array) -> Array:
        """Sums of products of the residuals, target by target."""

    @abstractmethod
    def slope(self, theta: Array) -> Array:
        """Z'(y - Z theta)."""

    @abstractmethod
    def gram_times(self, vector: Array) -> Array: ...

    @property
    @abstractmethod
    def diagonal(self) -> Array:
        """Of Z'Z."""

    @abstractmethod
    def by_target(self) -> list[Self]: ...

    @abstractmethod
    def over(self, sigma: float) -> Self:
        """The problem whose rows are these divided by sigma."""

    @property
    @abstractmethod
    def equations(self) -> "NormalEquations": ...

    def rss(self, theta: Array) -> Array:
        return np.trace(self.scatter(theta), axis1=-2, axis2=-1)


@dataclass(frozen=True, eq=False)
class Factor(LeastSquares):
    """For dense columns: a few rows with the same sums of products as the data. It keeps the digits that Z'Z loses.

    `root` has a column for each coefficient, and `response` a row for each target.
    """

    root: Array
    response: Array

    def residual(self, theta: Array) -> Array:
        return self.response - LinearMap(self.root)(theta)

    def scatter(self, theta: Array) -> Array:
        residual = self.residual(theta)
        return residual @ np.swapaxes(residual, -1, -2)

    def rss(self, theta: Array) -> Array:
        residual = self.residual(theta)
        return np.einsum("...ij,...ij->...", residual, residual)

    def slope(self, theta: Array) -> Array:
        return LinearMap(self.root.T)(self.residual(theta))

    def gram_times(self, vector: Array) -> Array:
        return self.root @ vector @ self.root

    @cached_property
    def diagonal(self) -> Array:
        return np.einsum("ij,ij->j", self.root, self.root)

    def by_target(self) -> list["Factor"]:
        return [Factor(self.root, row[None]) for row in self.response]

    def over(self, sigma: float) -> "Factor":
        return Factor(self.root / sigma, self.response / sigma)

    @cached_property
    def equations(self) -> "NormalEquations":
        size = self.root.shape[1]
        origin = np.zeros((len(self.response), size))
        origin[:, 0] = self.response @ self.root[:, 0] / (self.diagonal[0] or 1.0)
        blocks = np.zeros((0, 1), int)
        return NormalEquations(self.root.T @ self.root, origin, self.slope(origin), self.scatter(origin), blocks)


@dataclass(frozen=True, eq=False)
class NormalEquations(LeastSquares):
    """For indexed columns, whose Z'Z is sparse. Sums are taken about an `origin` near the fit, so little cancels.

    Attributes:
        moment: The slope at the origin, and `total` the scatter there.
        blocks: A row of positions for each level of the largest factor, padded with -1. Columns of different
            rows are orthogonal.
    """

    gram: Matrix
    origin: Array
    moment: Array
    total: Array
    blocks: Array

    def scatter(self, theta: Array) -> Array:
        step = theta - self.origin
        halved = step @ np.swapaxes(self.moment - self.gram_times(step) / 2, -1, -2)
        return self.total - halved - np.swapaxes(halved, -1, -2)

    def slope(self, theta: Array) -> Array:
        return self.moment - self.gram_times(theta - self.origin)

    def gram_times(self, vector: Array) -> Array:
        return LinearMap(self.gram)(vector)

    @cached_property
    def diagonal(self) -> Array:
        return self.gram.diagonal()

    def by_target(self) -> list["NormalEquations"]:
        return [
            replace(self, origin=self.origin[[at]], moment=self.moment[[at]], total=self.total[[at]][:, [at]])
            for at in range(len(self.origin))
        ]

    def over(self, sigma: float) -> "NormalEquations":
        return replace(self, gram=self.gram / sigma**2, moment=self.moment / sigma**2, total=self.total / sigma**2)

    @property
    def equations(self) -> "NormalEquations":
        return self
