"""A term: some columns under one prior, with a scale of its own."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..likelihoods.base import SIGMA
from ..parameters import Parameter
from ..priors import CoefficientPrior, Density, Penalty
from ..types import Array, Parameters

INTERCEPT = "intercept"


class _OnFirstUse:
    """A field that may be given as a function, which is called when the field is first read."""

    def __get__(self, term: "Term | None", owner: type | None = None) -> Array | float:
        if term is None:
            return 1.0
        if callable(unit := vars(term)["unit"]):
            unit = vars(term)["unit"] = unit()
        return unit

    def __set__(self, term: "Term", unit: Array | float | Callable[[], Array | float]) -> None:
        vars(term)["unit"] = unit


@dataclass(frozen=True, eq=False)
class Term:
    """The coefficients of theta at `index` are `loc + spread * u`, where each u follows the standard prior.

    Attributes:
        scale_name: What its scale is called, if that is learned.
        unit: What the scale is multiplied by, for each coefficient or for all. The weak prior's takes a pass over
            the rows, which the MLE does not need.
        predictor: The name of the further predictor that it belongs to, if any.
    """

    name: str
    prior: CoefficientPrior
    index: Array
    scale_name: str = "scale"
    unit: _OnFirstUse = _OnFirstUse()
    predictor: str = field(default="", kw_only=True)

    # Whether point estimates integrate its coefficients out, and whether its prior correlates them.
    integrated: ClassVar[bool] = False
    correlated: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.index)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"unit": self.unit}

    @property
    def is_intercept(self) -> bool:
        return self.name.endswith(INTERCEPT)

    @cached_property
    def span(self) -> slice | Array:
        """`index` as a slice where it can be one, which is faster."""
        return slice(int(self.index[0]), int(self.index[-1]) + 1) if np.all(np.diff(self.index) == 1) else self.index

    @cached_property
    def scale(self) -> Parameter:
        return Parameter(self.scale_name, self.prior.scale)

    @cached_property
    def learned(self) -> bool:
        return self.scale.learned

    @property
    def parameters(self) -> list[Parameter]:
        """Those that are learned."""
        return [self.scale] if self.learned else []

    @property
    def proper(self) -> bool:
        return self.prior.proper

    @property
    def relative(self) -> bool:
        return bool(self.prior.relative)

    @cached_property
    def gaussian(self) -> bool:
        """Flat or Normal."""
        return isinstance(self.prior, Penalty) and not self.prior.l1_l2[0]

    def held_at(self, scale: float) -> "Term":
        return replace(self, prior=replace(self.prior, scale=scale))  # type: ignore[type-var]

    def own_scale(self, parameters: Parameters) -> Array:
        """Without sigma. Like `spread`, it broadcasts against coefficients that are by draw, target and column."""
        return np.asarray(parameters[self.scale_name] if self.learned else self.prior.scale)[..., None] * self.unit

    def spread(self, parameters: Parameters) -> Array:
        scale = self.own_scale(parameters)
        return scale * np.asarray(parameters[SIGMA])[..., None] if self.relative else scale

    def deviation(self, theta: Array) -> Array:
        """Its coefficients less their prior's centre."""
        return theta[..., self.span] - self.prior.loc if self.prior.loc else theta[..., self.span]

    def log_density(self, theta: Array, parameters: Parameters) -> Array:
        """Of its prior, for theta by draw, target and coefficient."""
        return self.log_prior(self.deviation(theta), self.spread(parameters))

    def log_prior(self, deviation: Array, spread: Array) -> Array:
        """Summed over targets and columns. A prior with no marginal density adds nothing."""
        density = self.prior.log_density(deviation / spread)
        return (density - np.log(spread) if isinstance(self.prior, Density) else density).sum(axis=(-2, -1))
