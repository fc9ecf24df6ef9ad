"""The improper priors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..types import Array, Tensor
from .base import CoefficientPrior, PositivePrior
from .capabilities import Penalty, PowerLaw


@dataclass(frozen=True)
class Flat(CoefficientPrior, PositivePrior, Penalty, PowerLaw):
    """A constant density. As `sigma=`, it is flat on sigma itself."""

    proper = False
    power = 0.0

    @property
    def l1_l2(self) -> tuple[float, float]:
        return 0.0, 0.0

    @staticmethod
    def density_kernel(x: Array, constants: Array) -> Array:
        return np.zeros_like(x)

    def distribution(self, name: str, loc: Any, scale: Any, **shape: Any) -> Tensor:
        import pymc as pm

        return pm.Flat(name, **shape)

    def positive_variable(self, name: str, **shape: Any) -> Tensor:
        import pymc as pm

        if not self.power:
            return pm.HalfFlat(name, **shape)
        # As a potential, PyMC would leave it out of log priors, and warn about it in every prediction.
        return pm.CustomDist(
            name,
            logp=lambda x: pm.math.switch(x > 0, self.power * pm.math.log(x), -np.inf),
            support_point=lambda x, size: pm.math.ones(x.type.shape),
            default_transform=pm.distributions.transforms.log,
            class_name=type(self).__name__,
            **shape,
        )

    def positive_log_density(self, x: Array) -> Array:
        return np.where(x > 0, self.power * np.log(np.abs(x)), -np.inf)

    def describe(self, scale: str) -> str:
        return repr(self)


@dataclass(frozen=True)
class Jeffreys(Flat):
    """The prior that does not depend on the parameterisation.

    It is 1/sigma on sigma, and flat on the coefficients of a Gaussian likelihood. On those of a
    logistic or count model it is |X'WX|^(1/2), whose mode is Firth's estimate.
    """

    power = -1.0
    invariant = True
