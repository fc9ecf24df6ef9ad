"""Theta, the coefficients that priors act on and engines work with, and the way back to the user's terms.

Theta holds the intercept, if there is one, and then the slopes. It is a vector, or target by
coefficient for several targets; axes before those are draws.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from ..data.block import Block
from ..data.moments import Moments, triangle
from ..types import Array
from .bases.base import Axes, Basis


@dataclass(frozen=True, eq=False)
class LinearMap:
    """A matrix that acts on the last axis. A vector is a diagonal, whose first row `lead` may replace."""

    matrix: Array
    lead: Array | None = None

    def __call__(self, vectors: Array) -> Array:
        if self.matrix.ndim == 1:
            result = vectors * self.matrix
        else:
            flat = vectors.reshape(-1 if vectors.size else int(np.prod(vectors.shape[:-1])), vectors.shape[-1])
            result = (flat @ self.matrix.T).reshape(*vectors.shape[:-1], len(self.matrix))
        if self.lead is not None:
            result[..., 0] = np.einsum("...i,i", vectors, self.lead)
        return result

    @property
    def squared(self) -> "LinearMap":
        """Takes the variances of independent inputs to the variances of the outputs."""
        return LinearMap(self.matrix**2, None if self.lead is None else self.lead**2)


@dataclass(frozen=True, eq=False)
class Factor:
    """All that a Gaussian likelihood needs of the rows: residual products are those of `response - theta root'`.

    `root` has a column for each coefficient, `response` a row for each target, and `rows` counts the data.
    """

    root: Array
    response: Array
    rows: int

    def residual(self, theta: Array) -> Array:
        return self.response - theta @ self.root.T

    def scatter(self, theta: Array) -> Array:
        residual = self.residual(theta)
        return residual @ np.swapaxes(residual, -1, -2)

    def by_target(self) -> list["Factor"]:
        return [Factor(self.root, row[None], self.rows) for row in self.response]


@dataclass(frozen=True, eq=False)
class Coordinates:
    """eta = intercept + (features - centre) @ to_features @ slopes. `origin` is the features at x = 0."""

    basis: Basis
    axes: Axes
    intercept: bool
    centre: Array
    origin: Array

    @cached_property
    def names(self) -> list[str]:
        return ["Intercept"] * self.intercept + self.axes.names

    def _slopes(self, features: Array) -> Array:
        matrix = self.axes.to_features
        return features * matrix if matrix.ndim == 1 else features @ matrix

    def design(self, x: Array) -> Array:
        """The columns that theta multiplies."""
        features, matrix = self.basis.features(x), self.axes.to_features
        design = np.empty((len(x), len(self.names)), order="F" if features.strides[0] == 8 else "C")
        design[:, : int(self.intercept)] = 1
        slopes = design[:, int(self.intercept) :]
        if matrix.ndim == 1:
            np.subtract(features, self.centre, out=slopes)
            design *= self._with_intercept(matrix)
        else:
            slopes[:] = (features - self.centre) @ matrix
        return design

    def designed(self, block: Block) -> Block:
        """The block with its design in place of x."""
        return replace(block, x=self.design(block.x))

    def factor(self, moments: Moments) -> Factor:
        """From the moments of the features and the targets."""
        split = len(self.centre)
        start, count, matrix = int(self.intercept), len(self.names), self.axes.to_features
        # By columns, which is how the solvers read it.
        joint = np.zeros((len(moments.root) + 1, count + len(moments.mean) - split), order="F")
        joint[0] = np.concatenate(
            [[1.0] * start, self._slopes(moments.mean[:split] - self.centre), moments.mean[split:]]
        )
        joint[0] *= np.sqrt(moments.weight)
        (np.multiply if matrix.ndim == 1 else np.matmul)(moments.root[:, :split], matrix, out=joint[1:, start:count])
        joint[1:, count:] = moments.root[:, split:]
        joint = triangle(joint)
        return Factor(joint[:, :count], joint[:, count:].T, moments.count)

    def _with_intercept(self, matrix: Array) -> Array:
        if not self.intercept:
            return matrix
        return np.concatenate([[1.0], matrix]) if matrix.ndim == 1 else block_diag(1.0, matrix)

    @cached_property
    def to_coef(self) -> LinearMap:
        lead = np.concatenate([[1.0], self._slopes(self.origin - self.centre)]) if self.intercept else None
        return LinearMap(self._with_intercept(self.axes.to_terms), lead)

    @cached_property
    def to_weights(self) -> LinearMap:
        """To standardized coefficients, after the intercept if there is one."""
        return LinearMap(self._with_intercept(self.axes.to_weights))
