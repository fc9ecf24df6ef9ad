"""Heavy-tailed noise as intervals should take it, when the coefficients use up a share of the rows."""

import numpy as np

from regzoo.models.data.block import Block
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model
from regzoo.models.parameters import Unconstrained
from regzoo.models.types import Array, Parameters

from ..density.row_sums import RowSums
from ..density.sampled import as_weighted
from ..optimize.ascend import ascend
from ..optimize.mode import Mode

_ONE_ROW = Block(np.zeros((1, 0)), np.zeros((1, 1)))


def restricted_noise(model: Model, mode: Mode, coefficients: float) -> Parameters:
    """The mode of the noise's parameters with theta integrated out, by Laplace's approximation, as in REML.

    At the joint mode, a plane through a few rows can take sigma and nu far too low.
    """
    sums, noise = RowSums(as_weighted(model)), Unconstrained(own for own in model.noise if own.learned)
    with_prior = all(own.in_numpy for own in model.noise)

    def height(free: Array) -> Array:
        parameters = model.fixed | noise.values(free)
        total = sums.value(np.broadcast_to(mode.theta[0], (len(free), model.size)), parameters)
        total = total - coefficients / 2 * np.log(row_information(model, parameters)).ravel()
        return total + noise.log_prior(free, parameters) if with_prior else total

    free = noise.free(mode.parameters)
    for _ in range(30):
        previous, free = free, ascend(height, free)
        if np.abs(free - previous).max() < 1e-4:
            break
    return mode.parameters | noise.point(free)


def row_information(model: Model, parameters: Parameters) -> Array:
    """The Fisher information of one row, which under additive noise is the same at any eta."""
    return model.likelihood.information(np.zeros(1), _ONE_ROW, parameters)


def sigma_efficiency(parameters: Parameters) -> float:
    """What a row tells of log sigma, as a share of what it would under Normal noise."""
    return parameters["nu"] / (parameters["nu"] + 3) if parameters.keys() >= {"nu", SIGMA} else 1.0
