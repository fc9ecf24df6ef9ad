"""The Gaussian update, diagonalised once so that it costs next to nothing at each prior strength."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular, svd

from regzoo.models.terms.coordinates import Factor, LinearMap
from regzoo.models.types import Array


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The posterior of theta under unit noise and a Normal prior of precision `fixed + t * varying`.

    Along each of `directions` it is an independent Normal of precision `strength^2 + t * follows`. When
    columns outnumber rows the directions do not span theta, and the rest keeps its prior.
    Methods take t of any shape, and put its axes first.
    """

    loc: Array
    directions: Array
    strength: Array
    follows: Array
    # The data's coordinate along each direction, by target, and the products of what is left over.
    signal: Array
    leftover: Array
    fixed_log_volume: float
    # The varying coefficients as whitened by their prior: where they are, their prior sd at t = 1,
    # their directions, and how the other coefficients move to make up for them.
    varied: Array
    unit: Array
    rotation: Array
    steady: Array
    coupling: Array

    @classmethod
    def of(cls, factor: Factor, fixed: Array, varying: Array, loc: Array) -> "Spectrum":
        """An infinite `fixed` precision pins a coefficient at its `loc`."""
        varied, steady = np.flatnonzero(varying), np.flatnonzero((varying == 0) & np.isfinite(fixed))
        unit, count = varying[varied] ** -0.5, len(steady)
        rest = np.hstack([factor.root[:, varied] * unit, factor.residual(loc).T])
        # A fixed Normal prior is one more row of data for each of its coefficients.
        pinned = np.flatnonzero(fixed[steady])
        prior_rows = np.zeros((len(pinned), count))
        prior_rows[np.arange(len(pinned)), pinned] = np.sqrt(fixed[steady][pinned])
        inverse = np.zeros((0, 0))
        if count:
            packed, reflectors, _, _ = lapack.dgeqrf(np.vstack([factor.root[:, steady], prior_rows]), lwork=64 * count)
            rest = np.vstack([rest, np.zeros((len(pinned), rest.shape[1]))])
            rest = lapack.dormqr("L", "T", packed, reflectors, rest, 64 * rest.shape[1])[0]
            inverse = solve_triangular(packed[:count], np.eye(count), check_finite=False)
        left, lengths, rotation = _svd(rest[count:, : len(varied)])
        response = rest[count:, len(varied) :].T
        along = response @ left
        residual = response - along @ left.T
        coupling = -inverse @ rest[:count, : len(varied)]

        directions = np.zeros((count + len(lengths), len(loc)))
        directions[:count, steady] = inverse.T
        directions[count:, varied] = rotation * unit
        directions[count:, steady] = rotation @ coupling.T
        return cls(
            loc,
            directions,
            np.concatenate([np.ones(count), lengths]),
            np.concatenate([np.zeros(count), np.ones(len(lengths))]),
            np.hstack([rest[:count, len(varied) :].T, along]),
            residual @ residual.T,
            float(np.log(np.abs(np.diagonal(inverse))).sum() + 0.5 * np.log(fixed[steady][pinned]).sum()),
            varied, unit, rotation, steady, coupling,
        )  # fmt: skip

    @classmethod
    def at(cls, factor: Factor, precision: Array, loc: Array) -> "Spectrum":
        """For one prior precision, to be used with t = 1. It takes whichever form is smaller."""
        finite = np.where(np.isfinite(precision), precision, 0.0)
        varying = finite * (np.count_nonzero(finite) > len(factor.root))
        return cls.of(factor, precision - varying, varying, loc)

    @property
    def _has_rest(self) -> bool:
        return len(self.varied) > len(self.rotation)

    def precision(self, t: Array) -> Array:
        return self.strength**2 + t[..., None] * self.follows

    def position(self, t: Array) -> Array:
        """The mean along each direction, by target."""
        return self.strength * self.signal / self.precision(t)[..., None, :]

    def mean(self, t: Array) -> Array:
        return self.loc + LinearMap(self.directions.T)(self.position(t))

    def shrinkage(self, t: Array) -> Array:
        """The prior's share of the precision along each direction."""
        return t[..., None] * self.follows / self.precision(t)

    def scatter(self, t: Array, power: int = 1) -> Array:
        """Products of residuals at the mean, with the prior's penalty (power 1) or without (power 2)."""
        products = self.signal[:, None, :] * self.signal
        flat = self.shrinkage(t) ** power @ products.reshape(self.leftover.size, len(self.strength)).T
        return self.leftover + flat.reshape(*t.shape, *self.leftover.shape)

    def log_volume(self, t: Array) -> Array:
        """The log of posterior volume over prior volume: Occam's factor."""
        lengths = self.strength[len(self.steady) :]
        return self.fixed_log_volume - 0.5 * np.log1p(lengths**2 / t[..., None]).sum(axis=-1)

    def draw(self, t: Array, chol: Array, rng: np.random.Generator) -> Array:
        """One theta for each t, under noise with the Cholesky factor `chol`."""

        def noise(count: int) -> Array:
            standard = rng.standard_normal((len(t), len(self.signal), count))
            return chol * standard if len(self.signal) == 1 else chol @ standard

        position = self.position(t) + noise(len(self.strength)) / np.sqrt(self.precision(t))[:, None, :]
        if not self._has_rest:
            return self.loc + LinearMap(self.directions.T)(position)
        prior = noise(len(self.varied)) / np.sqrt(t)[:, None, None]
        position[..., len(self.steady) :] -= LinearMap(self.rotation)(prior)
        theta = self.loc + LinearMap(self.directions.T)(position)
        theta[..., self.steady] += LinearMap(self.coupling)(prior)
        theta[..., self.varied] += prior * self.unit
        return theta

    def marginals(self, linear: LinearMap, t: Array) -> tuple[Array, Array]:
        """The mean (t, target, output) and the variance (t, output) of a linear map of theta."""
        along = linear(self.directions)
        mean = linear(self.loc) + LinearMap(along.T)(self.position(t))
        variance = (1 / self.precision(t)) @ along**2
        if self._has_rest:
            spanned = (along[len(self.steady) :] ** 2).sum(axis=0)
            variance += np.maximum(self._prior_variance(linear) - spanned, 0) / t[..., None]
        return mean, variance

    def _prior_variance(self, linear: LinearMap) -> Array:
        """Of the outputs when the varying coefficients follow their prior, with no square matrix made."""
        own, moved, steady = np.zeros(len(self.loc)), *np.zeros((2, len(self.steady), len(self.loc)))
        own[self.varied] = self.unit**2
        moved[:, self.varied] = self.coupling * self.unit
        steady[np.arange(len(self.steady)), self.steady] = 1
        through = linear(steady)
        return linear.squared(own) + (through * (2 * linear(moved) + self.coupling @ self.coupling.T @ through)).sum(0)


def _svd(matrix: Array) -> tuple[Array, Array, Array]:
    rows, columns = matrix.shape
    if not matrix.size:
        return np.zeros((rows, 0)), np.zeros(0), np.zeros((0, columns))
    norms = np.linalg.norm(matrix, axis=0)
    if rows >= columns and norms.max() > 1e6 * norms.min() > 0:
        # Columns in very different units: only Jacobi's method keeps the small singular values.
        lengths, left, right, work, _, _ = lapack.dgejsv(matrix, joba=0, jobu=0, jobv=0, jobr=0)
        return left, lengths * (work[0] / work[1]), right.T
    if rows >= columns:
        return svd(matrix, full_matrices=False, check_finite=False)
    right, lengths, left = svd(matrix.T, full_matrices=False, check_finite=False)
    return left.T, lengths, right.T
