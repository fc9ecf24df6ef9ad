"""One theta for several predictors: a further one, such as that of log sigma, or one for each class.

Engines see it as they see any theta. What describes the user's terms is the first predictor's.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from ..data.block import Block
from ..data.least_squares import Factor, LeastSquares, NormalEquations
from ..data.linear_map import LinearMap, as_dense, as_sparse
from ..data.moments import Moments, triangle
from ..types import Array, Matrix
from .bases.base import Axes, Basis
from .coordinates import Coordinates
from .factor import LevelAxes

# Up to so many coefficients, a dense map is faster than a sparse one.
_MOST_DENSE = 150


@dataclass(frozen=True, eq=False)
class JointCoordinates:
    """The `Coordinates` of each predictor, under one theta.

    Attributes:
        blocks: As for `Coordinates`, over all the predictors.
        further: By name. Their coefficients follow the first's in theta.
        units: For each of those, how many units of the first predictor one of its own is like.
        to_classes: Takes theta to the coefficients of `first`, for each class against the first class in turn.
        redundant: As for `Coordinates`.
    """

    first: Coordinates
    names: list[str]
    blocks: Array
    redundant: Array
    further: dict[str, Coordinates]
    units: tuple[float, ...] = ()
    to_classes: Matrix | None = None

    hides_intercept = False

    @property
    def parts(self) -> list[Coordinates]:
        """One for each predictor."""
        if self.to_classes is None:
            return [self.first, *self.further.values()]
        return [self.first] * (self.to_classes.shape[0] // len(self.first.names))

    @property
    def basis(self) -> Basis:
        return self.first.basis

    @property
    def axes(self) -> Axes:
        return self.first.axes

    @property
    def intercept(self) -> bool:
        return self.first.intercept

    @property
    def dense_size(self) -> int:
        return sum(part.dense_size for part in self.parts)

    @property
    def levels(self) -> LevelAxes | None:
        """Those of the first predictor that has indexed columns."""
        return next((part.levels for part in self.parts if part.levels), None)

    @cached_property
    def to_parts(self) -> list[sparse.csr_array]:
        """For each predictor, from theta to the theta of its own coordinates."""
        whole = sparse.eye_array(len(self.names), format="csr") if self.to_classes is None else self.to_classes
        ends = np.cumsum([len(part.names) for part in self.parts])
        return [whole[end - len(part.names) : end] for part, end in zip(self.parts, ends, strict=True)]

    @cached_property
    def owners(self) -> Array:
        """For each coefficient of classes, the position of its column in `first`."""
        assert self._mixing is not None
        return abs(self._mixing).argmax(axis=0) % len(self.first.names)

    @cached_property
    def _mixing(self) -> Matrix | None:
        return None if self.to_classes is None else self._cheapest(self.to_classes)

    def _cheapest(self, matrix: sparse.csr_array) -> Matrix:
        return matrix.toarray() if len(self.names) <= _MOST_DENSE else sparse.csr_array(matrix)

    def designed(self, block: Block) -> Block:
        further = tuple(
            own.designed(columns) for own, columns in zip(self.further.values(), block.further, strict=True)
        )
        return replace(self.first.designed(block), further=further, to_classes=self._mixing)

    def least_squares(self, moments: Moments) -> LeastSquares:
        """It measures steps in theta, and shows collinearity. Only a first predictor's response means anything."""
        problems = [self.first.least_squares(moments)]
        for own, own_moments, unit in zip(self.further.values(), moments.further, self.units, strict=True):
            problems.append(own.least_squares(own_moments).over(1 / unit))
        if self.levels is None:
            return self._dense_problem([problem for problem in problems if isinstance(problem, Factor)])
        first, size = problems[0].equations, len(self.names)
        if self.to_classes is None:
            gram = sparse.block_diag([as_sparse(own.equations.gram) for own in problems], "csr")
            origin, moment = (np.pad(own, ((0, 0), (0, size - own.shape[1]))) for own in (first.origin, first.moment))
            return NormalEquations(gram, origin, moment, first.total, self.blocks)
        gram = self.to_classes.T @ sparse.kron(self._class_metric, first.gram, "csr") @ self.to_classes
        zeros = np.zeros((1, size))
        return NormalEquations(sparse.csr_array(gram), zeros, zeros, np.zeros((1, 1)), self.blocks)

    def _dense_problem(self, factors: list[Factor]) -> Factor:
        if self.to_classes is None:
            root = block_diag(*(factor.root for factor in factors))
            response = np.pad(factors[0].response[0], (0, len(root) - len(factors[0].root)))
        else:
            root = np.kron(np.linalg.cholesky(self._class_metric).T, factors[0].root) @ self._mixing
            response = np.zeros(len(root))
        joint = triangle(np.column_stack([as_dense(root), response]))
        return Factor(joint[:, :-1], joint[:, -1:].T)

    @property
    def _class_metric(self) -> Array:
        """Of log odds against the first class. It is their spread about the mean class, in which none is special."""
        return np.eye(len(self.parts)) - 1 / (len(self.parts) + 1)

    def _of_parts(self, linear: LinearMap, parts: range) -> LinearMap:
        """A map of each of these predictors' own thetas. Its outputs are by its own, and within that by predictor."""
        size = len(self.names)
        if size > _MOST_DENSE:
            by_part = sparse.vstack([linear.as_sparse() @ self.to_parts[at] for at in parts], "csr")
            return LinearMap(by_part[np.arange(by_part.shape[0]).reshape(len(parts), -1).T.ravel()])
        whole = np.eye(size) if self._mixing is None else self._mixing
        own = np.split(whole, np.cumsum([len(part.names) for part in self.parts]))
        return LinearMap(np.stack([linear(own[at].T).T for at in parts], axis=1).reshape(-1, size))

    def _of_first(self, linear: LinearMap) -> LinearMap:
        return self._of_parts(linear, range(1 if self.to_classes is None else len(self.parts)))

    @cached_property
    def to_coef(self) -> LinearMap:
        return self._of_first(self.first.to_coef)

    @cached_property
    def to_weights(self) -> LinearMap:
        return self._of_first(self.first.to_weights)

    @cached_property
    def to_further(self) -> dict[str, LinearMap]:
        """To the coefficients of each further predictor, in the user's units."""
        each = enumerate(self.further.items(), 1)
        return {name: self._of_parts(own.to_coef, range(at, at + 1)) for at, (name, own) in each}
