"""Heavy-tailed noise: robust regression."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import betaln, stdtrit

from ..design.block import Block
from ..priors import Gamma, Jeffreys, PositivePrior
from ..types import Array, Parameters, Tensor
from .base import Location


@dataclass(frozen=True)
class StudentT(Location):
    """y ~ StudentT(nu, eta, sigma). Its loss grows like the log of a residual, so outliers pull little.

    Args:
        nu: A number fixes the degrees of freedom, and a prior learns them.
        sigma: The same, for the noise's scale.
    """

    nu: float | PositivePrior = field(default_factory=lambda: Gamma(2.0, 0.1))
    sigma: float | PositivePrior = field(default_factory=Jeffreys)

    statement = "StudentT(nu, eta, sigma)"

    def observe(self, eta: Tensor, block: Block, given: Parameters, **shape: Any) -> Tensor:
        import pymc as pm

        spread = self.spread(block, given)
        return pm.StudentT("y", nu=given["nu"], mu=eta, sigma=spread, observed=block.response, **shape)

    def log_density(self, eta: Array, block: Block, given: Parameters) -> Array:
        nu, width = given["nu"], self.spread(block, given) * np.sqrt(given["nu"])
        normaliser = betaln(nu / 2, 0.5) + np.log(width)
        return -(nu + 1) / 2 * np.log1p(((block.response - eta) / width) ** 2) - normaliser

    def variance(self, eta: Array, given: Parameters) -> Any:
        return np.where(
            given["nu"] > 2, given["sigma"] ** 2 * given["nu"] / np.maximum(given["nu"] - 2, 1e-300), np.inf
        )

    def score(self, eta: Array, block: Block, given: Parameters) -> Array:
        nu, residual = given["nu"], block.response - eta
        return (nu + 1) * residual / (nu * self.spread(block, given) ** 2 + residual**2)

    def information(self, eta: Array, block: Block, given: Parameters) -> Array:
        return np.ones_like(eta) * (given["nu"] + 1) / (given["nu"] + 3) / self.spread(block, given) ** 2

    def draw(self, eta: Array, block: Block, given: Parameters, rng: np.random.Generator) -> Array:
        return eta + self.spread(block, given) * rng.standard_t(given["nu"], eta.shape)

    def noise_quantile(self, level: Array, given: Parameters) -> Array:
        return stdtrit(given["nu"], level)

    def initial(self, name: str, response_sd: float) -> float:
        return 5.0 if name == "nu" else super().initial(name, response_sd)

    def unbounded(self, name: str, upward: bool) -> str:
        if upward:
            return "The residuals have tails no heavier than a Normal's. Use linear, or fix nu=."
        return "A plane runs exactly through many of the rows. Fix nu= at a larger value, or fix sigma=."
