"""The Gaussian update for indexed columns, by a blocked Cholesky factor at each prior precision."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from regzoo.models.data.least_squares import NormalEquations
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.threads import slices, thread_map
from regzoo.models.types import Array

from .cholesky import PINNED, BlockedCholesky, Partition

# Factors are made in batches of about so many numbers, and kept for reuse up to the second number.
_BATCH_VALUES, _KEPT_VALUES = 2**20, 2**24


class BlockedSystem:
    """A `GaussianSystem`, which describes the methods."""

    def __init__(self, equations: NormalEquations, fixed: Array, varying: Array, loc: Array) -> None:
        self.equations, self.varying, self.loc = equations, varying, loc
        self.fixed = np.minimum(fixed, PINNED)
        self.targets = len(equations.origin)
        self._summaries: dict[bytes, list[Array]] = {}
        self._kept: dict[bytes, tuple[BlockedCholesky, Array]] = {}

    @cached_property
    def _parts(self) -> Partition:
        return Partition.of(self.equations)

    def _precision(self, t: Array) -> Array:
        return self.fixed + t[:, None] * self.varying

    def _solved(self, t: Array) -> tuple[BlockedCholesky, Array]:
        """The factors, and the means less `loc`."""
        precision = self._precision(t)
        factor = BlockedCholesky(self._parts, precision)
        deviation = factor.solve(self.equations.slope(self.loc + 0 * self.equations.origin)[None].repeat(len(t), 0))
        # One round of refinement takes out the factor's damping.
        deviation += factor.solve(self.equations.slope(self.loc + deviation) - precision[:, None] * deviation)
        return factor, deviation

    def _in_batches[T](self, function: Callable[[slice], T], t: Array) -> list[T]:
        return thread_map(function, slices(len(t), _BATCH_VALUES // self._parts.values_per_factor))

    def mean(self, t: Array) -> Array:
        return self.loc + np.concatenate(self._in_batches(lambda at: self._solved(t[at])[1], t))

    def _summary(self, t: Array) -> list[Array]:
        """The scatter with the fixed prior's penalty, the varying prior's penalty, and Occam's factor."""

        def of_batch(at: slice) -> tuple[Array, Array, Array]:
            (factor, deviation), precision = self._solved(t[at]), self._precision(t[at])
            fixed, varying = (deviation * own @ np.swapaxes(deviation, 1, 2) for own in (self.fixed, self.varying))
            occam = np.log(np.sqrt(np.where(precision > 0, precision, 1.0)) / factor.pivots).sum(axis=1)
            return self.equations.scatter(self.loc + deviation) + fixed, t[at, None, None] * varying, occam

        if t.tobytes() not in self._summaries:
            distinct, where = np.unique(t, return_inverse=True)
            if len(distinct) < len(t):
                return [part[where] for part in self._summary(distinct)]
            self._summaries = {t.tobytes(): list(map(np.concatenate, zip(*self._in_batches(of_batch, t), strict=True)))}
        return self._summaries[t.tobytes()]

    def scatter(self, t: Array, power: int = 1) -> Array:
        unpenalised, penalty, _ = self._summary(t)
        return unpenalised + penalty if power == 1 else unpenalised

    def log_occam_factor(self, t: Array) -> Array:
        return self._summary(t)[2]

    def effective_size(self, t: Array) -> Array:
        identity = sparse.eye_array(len(self.loc), format="csr")
        variance = self._in_batches(
            lambda at: BlockedCholesky(self._parts, self._precision(t[at])).variance(identity), t
        )
        return len(self.loc) - t * (np.concatenate(variance) @ self.varying)

    def rough_variance(self, t: Array) -> Array:
        return np.ones(len(t))

    def draw(self, t: Array, chol: Array, rng: np.random.Generator) -> Array:
        theta = rng.standard_normal((len(t), self.targets, len(self.loc)))
        shared = self._solved(t[:1]) if np.all(t == t[0]) else None

        def fill(at: slice) -> None:
            factor, deviation = shared or self._solved(t[at])
            noise = chol[at] @ theta[at]
            noise = factor.backward(noise.reshape(len(deviation), -1, len(self.loc))).reshape(noise.shape)
            theta[at] = self.loc + deviation + noise

        if shared:
            thread_map(fill, slices(len(t), _BATCH_VALUES // len(self.loc)))
        else:
            self._in_batches(fill, t)
        return theta

    def marginals(self, linear: LinearMap, t: Array) -> tuple[Array, Array]:
        outputs = linear.as_sparse()
        # Predictions ask for the same t again with each tile of rows.
        keep = len(t) * self._parts.values_per_factor <= _KEPT_VALUES or len(t) == 1

        def of_batch(at: slice) -> tuple[Array, Array]:
            factor, deviation = self._kept.get(t[at].tobytes()) or self._solved(t[at])
            if keep:
                self._kept[t[at].tobytes()] = factor, deviation
            return linear(self.loc + deviation), factor.variance(outputs)

        mean, variance = map(np.concatenate, zip(*self._in_batches(of_batch, t), strict=True))
        return mean, variance
