"""Marginals that are mixtures of Student-t distributions with one dof, which may be infinite."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, ndtr, ndtri, stdtr, stdtrit

from regzoo.models.types import Array


@dataclass(frozen=True, eq=False)
class Mixture:
    """`centre` and the squared scale `square` have a first axis of components, one for each weight."""

    weights: Array
    centre: Array
    square: Array
    dof: float

    def _average(self, values: Array) -> Array:
        return np.tensordot(self.weights, values, 1)

    @property
    def mean(self) -> Array:
        return self._average(self.centre)

    @property
    def sd(self) -> Array:
        if self.dof <= 2:
            return np.full(self.mean.shape, np.inf if self.dof > 0 else np.nan)
        squares = self.square / (1 - 2 / self.dof) + (self.centre - self.mean) ** 2
        variance = self._average(squares)
        # If the last node of a quadrature still counts, the integral diverges.
        diverges = (len(self.weights) > 1) & (self.weights[-1] * squares[-1] > 1e-6 * variance)
        return np.where(diverges, np.inf, np.sqrt(variance))

    def log_density(self, x: Array) -> Array:
        """Of each component, with the components first."""
        return self._unit_log_density((x - self.centre) / np.sqrt(self.square)) - 0.5 * np.log(self.square)

    def density(self, x: Array) -> Array:
        return self._average(np.exp(self.log_density(x)))

    def _unit_log_density(self, z: Array) -> Array:
        if np.isinf(self.dof):
            return -0.5 * (z * z + np.log(2 * np.pi))
        return -(self.dof + 1) / 2 * np.log1p(z * z / self.dof) - betaln(self.dof / 2, 0.5) - 0.5 * np.log(self.dof)

    def quantile(self, level: float) -> Array:
        """By Newton's method, kept inside the bracket that the components' own quantiles give."""
        unit = ndtri(level) if np.isinf(self.dof) else stdtrit(self.dof, level)
        if len(self.weights) == 1:
            return self.centre[0] + unit * np.sqrt(self.square[0])
        matters = self.weights > 1e-10
        weights = self.weights[matters]
        centre, square = (part[matters].reshape(len(weights), -1) for part in (self.centre, self.square))
        scale = np.sqrt(square)
        each = centre + unit * scale
        # To second order in how far the components' quantiles lie apart, which with many rows is all it takes.
        precision = weights @ (1 / scale)
        x, low, high = weights @ (each / scale) / precision, each.min(axis=0), each.max(axis=0)
        apart = np.abs(x - each) / scale
        score = unit if np.isinf(self.dof) else (self.dof + 1) * unit / (self.dof + unit**2)
        x = np.clip(x + score / 2 * (weights @ (apart * apart)) / precision, low, high)
        rows = np.flatnonzero(weights @ (apart * apart * apart) > 1e-7)
        for _ in range(100):
            if not len(rows):
                break
            z = (x[rows] - centre[:, rows]) / scale[:, rows]
            gap = weights @ (ndtr(z) if np.isinf(self.dof) else stdtr(self.dof, z)) - level
            low[rows], high[rows] = (
                np.where(gap < 0, x[rows], low[rows]),
                np.where(gap < 0, high[rows], x[rows]),
            )
            with np.errstate(divide="ignore", over="ignore"):
                newton = x[rows] - gap / (weights @ (np.exp(self._unit_log_density(z)) / scale[:, rows]))
            inside = (newton >= low[rows]) & (newton <= high[rows])
            x[rows] = np.where(inside, newton, (low[rows] + high[rows]) / 2)
            # The step just taken squares the error.
            rows = rows[np.abs(gap) > np.where(inside, 1e-5, 1e-10) * min(level, 1 - level)]
        return x.reshape(self.centre.shape[1:])
