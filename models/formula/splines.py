"""The penalised part of a smooth: a cubic spline, rotated so that its roughness is a plain sum of squares."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import DataError, FormulaError
from ..types import Array
from .additions import Smoothing
from .coding import Part, code_terms
from .parsing import Formula
from .survey import Survey


@dataclass(frozen=True, eq=False)
class Spline:
    """Each column is the natural or periodic cubic spline through a column of `heights` at the `knots`.

    The integral of f''^2 is the sum of the squared coefficients, up to a factor. Straight lines have no roughness,
    and are left to ordinary terms. There is a set of columns for each column of `by`.
    """

    smoothing: Smoothing
    knots: Array
    heights: Array
    by: Part | None

    @classmethod
    def fit(cls, smoothing: Smoothing, survey: Survey) -> "Spline":
        name, period = smoothing.x.text, smoothing.period
        if name not in survey.distinct:
            raise FormulaError(f"{smoothing.text} needs one column of numbers, which {name!r} is not.")
        values = survey.distinct[name]
        if period:
            values = values[0] + np.unique(np.round((values - values[0]) / period, 12) % 1) * period
        if len(values) < 3:
            raise DataError(f"{name!r} has only {len(values)} different values, too few for a curve. Use it as it is.")
        # Knots at quantiles of the distinct values put the flexibility where the data are.
        knots = np.quantile(values, np.linspace(0, 1, min(smoothing.knots, len(values))))
        knots = np.append(knots, knots[0] + period) if period else knots
        by = code_terms(Formula((), ((smoothing.by,),), False), survey)[0][0] if smoothing.by else None
        return cls(smoothing, knots, _rough_directions(knots, bool(period)), by)

    @property
    def names(self) -> list[str]:
        """One for each curve."""
        if self.by is None:
            return [self.smoothing.text]
        return [f"s({self.smoothing.x.text}):{name}" for name in self.by.names]

    @cached_property
    def _curve(self) -> Any:
        return _interpolant(self.knots, self.heights, bool(self.smoothing.period))

    def columns(self, x: Array) -> Array:
        """Outside the knots they go on as straight lines, or repeat."""
        if self.smoothing.period:
            return self._curve(x)
        inside = np.clip(x, self.knots[0], self.knots[-1])
        columns, outside = self._curve(inside), np.flatnonzero(x != inside)
        columns[outside] += (x - inside)[outside, None] * self._curve(inside[outside], 1)
        return columns


def _interpolant(knots: Array, heights: Array, periodic: bool) -> Any:
    from scipy.interpolate import CubicSpline

    if periodic:
        return CubicSpline(knots, np.vstack([heights, heights[0]]), bc_type="periodic")
    return CubicSpline(knots, heights, bc_type="natural")


def _rough_directions(knots: Array, periodic: bool) -> Array:
    """Heights at the knots of curves whose second derivatives are orthonormal."""
    knots = (knots - knots[0]) / np.ptp(knots)
    gaps, count = np.diff(knots), len(knots) - periodic
    # The second derivative is linear between knots, so two Gauss points in each gap integrate its square exactly.
    points = (knots[:-1] + gaps / 2)[:, None] + gaps[:, None] * np.array([-1, 1]) / np.sqrt(12)
    roughness = _interpolant(knots, np.eye(count), periodic)(points.ravel(), 2) * np.sqrt(gaps / 2).repeat(2)[:, None]
    _, lengths, directions = np.linalg.svd(roughness, full_matrices=False)
    rough = count - (1 if periodic else 2)
    return (directions[:rough].T / lengths[:rough])[:, ::-1]
