"""A response that the formula transforms, as in `log(y)`, and the way back to y."""

import ast
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from regzoo.models.formula.expressions import Variable
from regzoo.models.types import Array

_BASES = {"log": math.e, "log1p": math.e, "log2": 2.0, "log10": 10.0}


@dataclass(frozen=True)
class Transform:
    """z = log(y + shift) / rate, or with no rate z = sqrt(y + shift). `column` names y."""

    column: str
    rate: float | None
    shift: float

    @classmethod
    def of(cls, response: Variable) -> "Transform | None":
        """None unless it is a log or a square root of one column, to which a number may be added."""
        function = response.function
        if function not in (*_BASES, "sqrt") or len(response.columns) != 1:
            return None
        call: Any = response._tree
        inner, *rest = [*call.args, *(keyword.value for keyword in call.keywords)]
        shift = 1.0 if function == "log1p" else 0.0
        if isinstance(inner, ast.BinOp) and isinstance(inner.op, ast.Add):
            added, inner = sorted((inner.left, inner.right), key=lambda node: not isinstance(node, ast.Constant))
            if (number := _number(added)) is None:
                return None
            shift += number
        base = _number(rest[0]) if rest else _BASES.get(function, math.e)
        if not isinstance(inner, ast.Name | ast.Attribute) or base is None or base <= 1:
            return None
        return cls(response.columns[0], None if function == "sqrt" else math.log(base), shift)

    def inverse(self, z: Array) -> Array:
        """It keeps the order of its values, and so takes quantiles to quantiles."""
        return (np.square(np.maximum(z, 0)) if self.rate is None else np.exp(self.rate * z)) - self.shift

    def mean(self, eta: Array, variance: Any) -> Array:
        """Of y, where z is Normal with this mean and variance."""
        if self.rate is None:
            return eta**2 + variance - self.shift
        return self.inverse(eta + self.rate * variance / 2)

    def slopes(self, eta: Array, variance: Any) -> tuple[Array, Array]:
        """Of `mean`, in eta and in the variance."""
        if self.rate is None:
            return 2 * eta, np.ones_like(eta)
        in_eta = self.rate * np.exp(self.rate * (eta + self.rate * variance / 2))
        return in_eta, in_eta * self.rate / 2

    def log_jacobian(self, z: Array) -> Array:
        """log dz/dy, which turns a log density of z into one of y."""
        with np.errstate(divide="ignore"):
            return -np.log(2 * z) if self.rate is None else -self.rate * z - math.log(self.rate)


def _number(node: ast.expr) -> float | None:
    return float(node.value) if isinstance(node, ast.Constant) and isinstance(node.value, int | float) else None
