"""Powers of each numeric predictor, computed through Chebyshev polynomials to keep their digits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Self

import numpy as np
from numpy.polynomial import chebyshev as chebyshev_series
from scipy.linalg import block_diag, solve_triangular

from ...errors import LimitError
from ...limits import MAX_DEGREE, check_design, whole_number
from ...types import Array
from .base import Axes, Basis, Scatter, scaling


@dataclass(frozen=True)
class Polynomial(Basis):
    """x, x^2, ... x^degree for each numeric predictor.

    Indicators, two-valued columns, interactions and splines are kept as they are. Priors act on the
    powers of the standardized x, each standardized in turn, so they do not depend on where x has its zero.
    """

    degree: int = 2
    # For each encoded column, its degree, and the middle and gain that map its range onto [-1, 1].
    windows: tuple[tuple[int, float, float], ...] = field(default=(), repr=False)

    needs_spans = True

    def __post_init__(self) -> None:
        if whole_number("degree", self.degree) > MAX_DEGREE:
            raise LimitError(
                f"degree={self.degree:,} is past the limit of {MAX_DEGREE}, beyond which raw powers have no correct "
                f"digits left (and each million rows would need {8 * self.degree:,} MB). "
                "For a flexible curve, use a spline: bs(x, df=...)."
            )

    def prepare(self, names: Sequence[str], spans: Mapping[str, Array]) -> Self:
        def window(span: Array) -> tuple[int, float, float]:
            if len(span) < 3:
                return 1, 0.0, 1.0
            return int(self.degree), float(span[0] + span[-1]) / 2, 2 / float(span[-1] - span[0])

        windows = tuple(window(spans.get(name, np.zeros(0))) for name in names)
        width = sum(degree for degree, _, _ in windows)
        check_design(3 * width, width)
        return replace(self, windows=windows)

    def features(self, x: Array) -> Array:
        return np.array(self.feature_columns(list(x.T))).T if self.windows else x

    def raw_terms(self, x: Array) -> Array:
        return np.hstack([x[:, :0], *(x[:, [at]] ** np.arange(1, w[0] + 1) for at, w in enumerate(self.windows))])

    def feature_columns(self, columns: Sequence[Any]) -> list[Any]:
        pairs = zip(columns, self.windows, strict=True)
        return [t for x, (degree, middle, gain) in pairs for t in _chebyshev((x - middle) * gain, degree)]

    def spread[T](self, values: Sequence[T]) -> list[T]:
        return [value for value, window in zip(values, self.windows, strict=True) for _ in range(window[0])]

    def terms(self, names: Sequence[str]) -> list[str]:
        pairs = zip(names, self.windows, strict=True)
        return [f"{name}^{k}" if k > 1 else name for name, window in pairs for k in range(1, window[0] + 1)]

    def encoded(self, scatter: Scatter) -> tuple[Array, Array, Array]:
        degree, middle, gain = np.reshape(self.windows, (-1, 3)).T
        places = (np.cumsum(degree) - degree).astype(int)
        return places, middle + scatter.mean[places] / gain, 1 / gain

    def _runs(self) -> Iterator[tuple[slice, int, float, float]]:
        start = 0
        for degree, middle, gain in self.windows:
            yield slice(start, start + degree), degree, middle, gain
            start += degree

    def exact_terms(self, coefficients: Sequence[Any]) -> tuple[Any, list[Any]]:
        constant, slopes = 0, []
        for run, degree, middle, gain in self._runs():
            powers = _raw_powers(degree, Fraction(middle), Fraction(gain)) @ np.array(coefficients[run])
            constant += powers[0]
            slopes += list(powers[1:])
        return constant, slopes

    def axes(self, terms: list[str], scatter: Scatter) -> Axes:
        blocks = [self._axes_of_one(scatter, *run) for run in self._runs()] or [(np.zeros((0, 0)),) * 3]
        to_features, to_terms, to_weights = (block_diag(*matrices) for matrices in zip(*blocks, strict=True))
        if scatter.flat:
            names = [
                f"T{k}({terms[run.start]})" if degree > 1 else terms[run.start]
                for run, degree, _, _ in self._runs()
                for k in range(1, degree + 1)
            ]
            meaning = f"Chebyshev polynomials to degree {self.degree}, which a flat prior cannot tell from powers"
        else:
            names, meaning = terms, f"powers to degree {self.degree} of the predictors, {scaling(scatter)}"
        return Axes(names, to_features, to_terms, to_weights, meaning)

    @staticmethod
    def _axes_of_one(scatter: Scatter, run: slice, degree: int, middle: float, gain: float) -> tuple[Array, ...]:
        def powers(zero: float, unit: float) -> tuple[Array, Array]:
            """The powers of (t - zero) / unit on the features, and the sd of each."""
            matrix = np.zeros((degree + 1, degree))
            series: Array = np.ones(1)
            for k in range(degree):
                series = chebyshev_series.chebmul(series, [-zero / unit, 1 / unit])
                matrix[: len(series), k] = series
            sd = np.linalg.norm(scatter.root[:, run] @ matrix[1:], axis=0)
            return matrix[1:], np.where(sd > 0, sd, 1.0)

        raw_zero = -middle * gain
        standard, sd = powers(scatter.mean[run.start] if scatter.centred else raw_zero, scatter.sd[run.start])
        to_raw = _raw_powers(degree, middle, gain)[1:].astype(float)
        if scatter.flat:
            to_features = np.diag(1 / scatter.sd[run])
            return to_features, to_raw @ to_features, solve_triangular(standard / sd, to_features)
        if scatter.standardize:
            return standard / sd, to_raw @ (standard / sd), np.eye(degree)
        raw, sd = powers(raw_zero, gain)
        return raw, np.eye(degree), np.diag(sd)


def _chebyshev(t: Any, degree: int) -> list[Any]:
    """T_1(t) ... T_degree(t), for anything that adds and multiplies."""
    values = [1, t]
    while len(values) <= degree:
        values.append(t * values[-1] * 2 - values[-2])
    return values[1:]


def _raw_powers(degree: int, middle: Any, gain: Any) -> Array:
    """Column k holds the coefficients of 1, x, x^2, ... in T_(k+1)((x - middle) * gain)."""
    matrix = np.zeros((degree + 1, degree + 1), dtype=object)
    matrix[0, 0] = 1
    for k in range(degree):
        times_t = gain * (np.roll(matrix[:, k], 1) - middle * matrix[:, k])
        matrix[:, k + 1] = 2 * times_t - matrix[:, k - 1] if k else times_t
    return matrix[:, 1:]
