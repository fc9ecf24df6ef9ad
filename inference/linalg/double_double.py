"""Arrays of numbers with about 32 digits, each the unevaluated sum of two floats. Portable, unlike longdouble."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

_SPLITTER = 2.0**27 + 1


@dataclass(frozen=True, eq=False)
class DoubleDouble:
    high: Any
    low: Any

    @classmethod
    def of(cls, value: Any) -> "DoubleDouble":
        return value if isinstance(value, DoubleDouble) else cls(value, np.zeros_like(value))

    @classmethod
    def stack(cls, parts: list["DoubleDouble"]) -> "DoubleDouble":
        return cls(np.array([part.high for part in parts]), np.array([part.low for part in parts]))

    def __getitem__(self, at: Any) -> "DoubleDouble":
        return DoubleDouble(self.high[at], self.low[at])

    def __add__(self, other: Any) -> "DoubleDouble":
        other = DoubleDouble.of(other)
        total = self.high + other.high
        part = total - self.high
        return _normalised(total, (self.high - (total - part)) + (other.high - part) + self.low + other.low)

    def __sub__(self, other: Any) -> "DoubleDouble":
        other = DoubleDouble.of(other)
        return self + DoubleDouble(-other.high, -other.low)

    def __mul__(self, other: Any) -> "DoubleDouble":
        other = DoubleDouble.of(other)
        (a, b), (c, d), product = _halves(self.high), _halves(other.high), self.high * other.high
        error = ((a * c - product) + a * d + b * c) + b * d
        return _normalised(product, error + self.high * other.low + self.low * other.high)

    def sum(self) -> "DoubleDouble":
        """Over the first axis."""
        first, rest = _leading_sum(self.high)
        second, rest = _leading_sum(np.concatenate([rest, self.low]))
        return DoubleDouble.of(first) + second + rest.sum(axis=0)

    @property
    def transposed(self) -> "DoubleDouble":
        return DoubleDouble(self.high.T, self.low.T)

    def fractions(self) -> list[Fraction]:
        return [Fraction(high) + Fraction(low) for high, low in zip(self.high, self.low, strict=True)]


def _leading_sum(x: Any) -> tuple[Any, Any]:
    """The exact sum of the leading digits, over the first axis, and the digits that are left."""
    # Adding a power of 2 that is greater than any partial sum rounds every number to the same last place.
    power = np.ldexp(1.0, np.frexp(np.abs(x).max(axis=0))[1] + len(x).bit_length() + 1)
    leading = (x + power) - power
    return leading.sum(axis=0), x - leading


def _halves(x: Any) -> tuple[Any, Any]:
    """Two floats of 26 bits each, whose products are exact."""
    scaled = _SPLITTER * x
    high = scaled - (scaled - x)
    return high, x - high


def _normalised(high: Any, low: Any) -> DoubleDouble:
    total = high + low
    return DoubleDouble(total, low - (total - high))
