"""The log likelihood under Gaussian noise, from the least-squares problem alone, with no pass over the rows."""

import numpy as np

from regzoo.models.data.least_squares import Factor, LeastSquares
from regzoo.models.likelihoods import Gaussian
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model
from regzoo.models.types import Array, Parameters

from .conditioning import dense_factor


class GaussianSums:
    """It has the methods of `RowSums`. The value lacks its constant."""

    def __init__(self, model: Model) -> None:
        self.model, self.problem, self.shape = model, model.least_squares, model.predictor.shape

    def value(self, theta: Array, parameters: Parameters) -> Array:
        theta = theta.reshape(-1, *self.shape)
        if self.shape[0] == 1:
            sigma = np.ravel(parameters[SIGMA])
            return -0.5 * self.problem.rss(theta) / sigma**2 - self.model.n * np.log(sigma)
        whitener = noise_whitener(self.model, parameters)
        distance = (whitener @ self.problem.scatter(theta) * whitener).sum(axis=(-2, -1))
        return -0.5 * distance + self.model.n * np.log(np.diagonal(whitener, axis1=-2, axis2=-1)).sum(axis=-1)

    def gradient(self, theta: Array, parameters: Parameters) -> Array:
        slope = self.problem.slope(theta.reshape(-1, *self.shape))
        if self.shape[0] == 1:
            return slope[:, 0] / parameters[SIGMA] ** 2
        return (noise_precision(self.model, parameters) @ slope).reshape(theta.shape)

    def expand(self, theta: Array, parameters: Parameters) -> tuple[float, LeastSquares]:
        value = float(self.value(theta, parameters)[0])
        if self.shape[0] == 1:
            return value, self.problem.over(parameters[SIGMA])
        return value, all_targets(dense_factor(self.model), noise_whitener(self.model, parameters))


def all_targets(factor: Factor, whitener: Array) -> Factor:
    """One problem under unit noise, in the coefficients of all the targets."""
    return Factor(np.kron(whitener, factor.root), (whitener @ factor.response).reshape(1, -1))


def noise_whitener(model: Model, parameters: Parameters) -> Array:
    """The inverse of the Cholesky factor of the noise's covariance."""
    return np.linalg.inv(Gaussian.noise_root(parameters, model.predictor.width))


def noise_precision(model: Model, parameters: Parameters) -> Array:
    whitener = noise_whitener(model, parameters)
    return np.swapaxes(whitener, -1, -2) @ whitener
