"""Gaussian noise, on one target or several."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..data.block import Block
from ..errors import ModelError
from ..priors import Jeffreys, PositivePrior
from ..types import Array, Parameters, Tensor
from .base import Location


class Gaussian(Location):
    """A likelihood that sees the rows only through one triangular factor. Unlocks the closed forms."""

    sigma: float | PositivePrior
    covariance: str = "isotropic"

    def restrict(self, scatter: Array) -> Array:
        """The part of a target-by-target matrix, or a stack of them, that this covariance keeps."""
        if self.covariance == "full":
            return scatter
        identity = np.eye(scatter.shape[-1])
        if self.covariance == "diagonal":
            return scatter * identity
        return np.trace(scatter, axis1=-2, axis2=-1)[..., None, None] / len(identity) * identity

    def noise_quantile(self, level: Array, parameters: Parameters) -> Array:
        return ndtri(level)

    def variance(self, eta: Array, parameters: Parameters) -> Any:
        return parameters["sigma"] ** 2

    def score(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        return (block.response - eta) / self.spread(block, parameters) ** 2

    def information(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        return np.ones_like(eta) / self.spread(block, parameters) ** 2


@dataclass(frozen=True)
class Normal(Gaussian):
    """y ~ Normal(eta, sigma). Its loss is the sum of squares.

    Args:
        sigma: A number fixes the noise's sd, and a prior learns it.
    """

    sigma: float | PositivePrior = field(default_factory=Jeffreys)

    statement = "Normal(eta, sigma)"

    def observe(self, eta: Tensor, block: Block, parameters: Parameters, **shape: Any) -> Tensor:
        import pymc as pm

        return pm.Normal("y", mu=eta, sigma=self.spread(block, parameters), observed=block.response, **shape)

    def log_density(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        spread = self.spread(block, parameters)
        return -0.5 * ((block.response - eta) / spread) ** 2 - np.log(math.sqrt(2 * math.pi) * spread)

    def draw(self, eta: Array, block: Block, parameters: Parameters, rng: np.random.Generator) -> Array:
        return eta + self.spread(block, parameters) * rng.standard_normal(eta.shape)


@dataclass(frozen=True)
class MvNormal(Gaussian):
    """Several targets with shared predictors: y ~ MvNormal(eta, Sigma), under the Jeffreys prior on Sigma.

    Here `eta` is (..., target, row), and the parameter is `chol`, the Cholesky factor of Sigma.

    Args:
        covariance: "full", "diagonal" (independent noise) or "isotropic" (one sigma for all targets).
    """

    covariance: str = "full"

    sigma = Jeffreys()
    statement = "MvNormal(eta, Sigma)"
    multivariate = True

    def __post_init__(self) -> None:
        if self.covariance not in ("full", "diagonal", "isotropic"):
            raise ModelError(f"covariance must be 'full', 'diagonal' or 'isotropic', not {self.covariance!r}.")

    @property
    def parameters(self) -> dict[str, float | PositivePrior]:
        return {"sigma": self.sigma}

    def observe(self, eta: Tensor, block: Block, parameters: Parameters, **shape: Any) -> Tensor:
        import pymc as pm

        if block.weights is None:
            return pm.MvNormal("y", mu=eta, chol=parameters["chol"], observed=block.y, **shape)
        chol = parameters["chol"] / np.sqrt(block.weights)[:, None, None]
        return pm.MvNormal("y", mu=eta, chol=chol, observed=block.y, **shape)

    def log_density(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        chol, weights = parameters["chol"], 1.0 if block.weights is None else block.weights
        distance = weights * ((np.linalg.inv(chol) @ (block.y.T - eta)) ** 2).sum(axis=-2)
        log_volume = np.log(np.diagonal(chol, axis1=-2, axis2=-1)).sum(axis=-1, keepdims=True)
        return -0.5 * (distance + chol.shape[-1] * np.log(2 * math.pi / weights)) - log_volume

    def draw(self, eta: Array, block: Block, parameters: Parameters, rng: np.random.Generator) -> Array:
        return eta + parameters["chol"] @ rng.standard_normal(eta.shape) * self.spread(block, {"sigma": 1.0})
