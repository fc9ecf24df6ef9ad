"""Heavy-tailed noise: robust regression."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import betaln, hyp2f1, stdtr, stdtrit

from ..data.block import Block
from ..priors import Gamma, Jeffreys, PositivePrior
from ..types import Array, Parameters, Tensor
from .base import SIGMA, Distribution, Likelihood, Location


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

    def distribution(self, eta: Tensor, block: Block, parameters: Parameters) -> Distribution:
        import pymc as pm

        return pm.StudentT, {"nu": parameters["nu"], "mu": eta, "sigma": self.spread(block, parameters)}

    def log_density(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        nu, width = parameters["nu"], self.spread(block, parameters) * np.sqrt(parameters["nu"])
        normaliser = betaln(nu / 2, 0.5) + np.log(width)
        return -(nu + 1) / 2 * np.log1p(((block.response - eta) / width) ** 2) - normaliser

    def variance(self, eta: Array, parameters: Parameters) -> Any:
        nu = parameters["nu"]
        return np.where(nu > 2, parameters[SIGMA] ** 2 * nu / np.maximum(nu - 2, 1e-300), np.inf)

    def cdf(self, value: Array, eta: Array, block: Block, parameters: Parameters) -> Array:
        return stdtr(parameters["nu"], (value - eta) / self.spread(block, parameters))

    def log_tail(self, side: int, eta: Array, block: Block, parameters: Parameters) -> Array:
        """Where the CDF underflows, the tail is the density times a hypergeometric series."""
        nu, spread = parameters["nu"], self.spread(block, parameters)
        t = side * (eta - block.response) / spread
        tail = stdtr(nu, t)
        if tail.min(initial=1) > 1e-280:
            return np.log(tail)
        share, t = nu / (nu + t**2), np.maximum(np.abs(t), 1)
        far = self.log_density(eta, block, parameters) + np.log(
            spread * t / nu * hyp2f1((nu + 1) / 2, 1, nu / 2 + 1, share)
        )
        return np.where(tail > 1e-280, np.log(np.maximum(tail, 1e-280)), far)

    def log_sigma_information(self, parameters: Parameters) -> Any:
        return 2 * parameters["nu"] / (parameters["nu"] + 3)

    def score(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        nu, residual = parameters["nu"], block.response - eta
        return (nu + 1) * residual / (nu * self.spread(block, parameters) ** 2 + residual**2)

    def information(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        return np.ones_like(eta) * (parameters["nu"] + 1) / (parameters["nu"] + 3) / self.spread(block, parameters) ** 2

    def draw(self, eta: Array, block: Block, parameters: Parameters, rng: np.random.Generator) -> Array:
        return eta + self.spread(block, parameters) * rng.standard_t(parameters["nu"], eta.shape)

    def noise_quantile(self, level: Array, parameters: Parameters) -> Array:
        return stdtrit(parameters["nu"], level)

    def for_search(self) -> Likelihood:
        # An outlier of high leverage has nearly all of the Fisher information, which would make every step tiny.
        return DiscountingStudentT(self.nu, self.sigma) if type(self) is StudentT else self

    def initial(self, name: str, response_sd: float) -> float:
        return 5.0 if name == "nu" else super().initial(name, response_sd)

    def unbounded(self, name: str, upward: bool) -> str:
        if upward:
            return "The residuals have tails no heavier than a Normal's. Use linear, or fix nu=."
        return "A plane runs exactly through many of the rows. Fix nu= at a larger value, or fix sigma=."


class DiscountingStudentT(StudentT):
    """The same likelihood, with the curvature that searches use: an outlier that the fit ignores adds none."""

    def information(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        """Fisher's, times the weight of EM, which averages 1."""
        nu, variance = parameters["nu"], self.spread(block, parameters) ** 2
        return (nu + 1) ** 2 / (nu + 3) / (nu * variance + (block.response - eta) ** 2)
