"""What every prior must be: a PyMC distribution. That alone is enough for NUTS and the generic MAP."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..errors import ModelError
from ..limits import finite_number, positive_number
from ..types import Array, Tensor


class Prior(ABC):
    """A distribution for a parameter."""

    proper: ClassVar[bool] = True

    @abstractmethod
    def standard_variable(self, name: str, **shape: Any) -> Tensor:
        """The PyMC variable whose density `log_density` gives."""

    def log_density(self, x: Array) -> Array:
        """The log density at each `x`, before any location and scale are applied."""
        import pymc as pm

        with pm.Model(model=None):
            return pm.logp(self.standard_variable("x"), x).eval(mode="FAST_COMPILE")


class PositivePrior(Prior):
    """A prior for a scale, sigma, or another positive quantity."""

    def positive_variable(self, name: str, **shape: Any) -> Tensor:
        return self.standard_variable(name, **shape)

    def positive_log_density(self, x: Array) -> Array:
        return self.log_density(x)

    def describe_positive(self) -> str:
        return repr(self)

    def tail_power(self, near: float) -> float:
        """The power a for which the density goes like x^a at `near`, a tiny or a huge number."""
        low, high = self.positive_log_density(np.array([near, near * math.e]))
        if not math.isfinite(low + high):
            return math.inf if near < 1 else -math.inf
        return round(high - low, 6)


class CoefficientPrior(Prior):
    """A prior for coefficients: `loc + scale * u`, times sigma if `relative`, with u standard."""

    loc: float = 0.0
    scale: "float | PositivePrior | None" = 1.0
    relative: bool | None = False
    # "unit" or "sd": what of its column the coefficient is for. None leaves that to `standardize=`.
    per: str | None = None
    has_mode: ClassVar[bool] = True
    # Whether to add the root determinant of the Fisher information, where that depends on the coefficients.
    invariant: ClassVar[bool] = False

    @abstractmethod
    def distribution(self, name: str, loc: Any, scale: Any, **shape: Any) -> Tensor:
        """The PyMC variable with this location and scale."""

    def describe(self, scale: str) -> str:
        """The right-hand side of the printed model, given the scale in words."""
        return f"{type(self).__name__}({self.loc:g}, {scale})"

    def standard_variable(self, name: str, **shape: Any) -> Tensor:
        return self.distribution(name, 0.0, 1.0, **shape)

    def variable(self, name: str, scale: Any, sigma: Any, *, centred: bool, **shape: Any) -> Tensor:
        """The coefficients in the graph. Non-centred, they mix better where the data say little."""
        import pymc as pm

        if centred:
            return self.distribution(name, self.loc, scale * sigma, **shape)
        standard = self.standard_variable(f"{name}_standard", **shape)
        return pm.Deterministic(name, self.loc + scale * sigma * standard, **shape)

    def settled(self, context: "PriorContext") -> Self:
        """This prior with the defaults that depend on the model filled in."""
        changes: dict[str, Any] = {}
        if self.scale is None:
            changes["scale"] = context.scale_prior(self.default_scale(context))
        if self.relative is None:
            changes["relative"] = context.has_sigma
        return replace(self, **changes) if changes else self  # type: ignore[type-var]

    def default_scale(self, context: "PriorContext") -> float:
        """Keeps the prior signal-to-noise ratio from growing with the number of coefficients."""
        return 1 / math.sqrt(context.coefficients)

    def __post_init__(self) -> None:
        name = type(self).__name__
        finite_number(f"The loc of {name}", self.loc)
        if isinstance(self.scale, int | float) and self.scale == 0:
            raise ModelError(f"The scale of {name} must be positive, not 0. It comes first, as in {name}(2.5).")
        if not isinstance(self.relative, bool | np.bool_ | None):
            raise ModelError(
                f"relative must be True or False, not {self.relative!r}. {name} takes its scale first, "
                "and a centre by keyword, as in Normal(0.1, loc=0.6)."
            )
        if self.per not in (None, "unit", "sd"):
            raise ModelError(f"per must be 'unit' or 'sd', not {self.per!r}.")
        if self.scale is None:
            return
        if isinstance(self.scale, Prior) and not self.scale.proper:
            raise ModelError(
                f"A learned scale needs a proper prior: under {self.scale!r} the posterior can be improper, "
                "since the likelihood stays positive as the scale goes to zero. Use HalfCauchy or HalfNormal."
            )
        check_positive(f"The scale of {name}", self.scale)


@dataclass(frozen=True)
class PriorContext:
    """What a default may depend on."""

    coefficients: int
    rows: float
    has_sigma: bool
    # The sd of one observation on the scale of the linear predictor, in units of sigma if there is one.
    unit_noise: float
    # The family of the default prior for a scale.
    scale_prior: Callable[[float], PositivePrior]


def check_positive(name: str, value: object) -> None:
    """A positive quantity is either a positive number or has a prior on positive numbers."""
    if not isinstance(value, Prior):
        positive_number(name, value)
    elif not isinstance(value, PositivePrior) or value.positive_log_density(np.array([-1e-9]))[0] > -np.inf:
        raise ModelError(
            f"{name} is positive, but {value!r} allows negative values. Use HalfNormal, HalfCauchy or Gamma."
        )
