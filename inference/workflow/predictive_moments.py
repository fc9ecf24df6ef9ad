"""The mean and sd of a new observation, which cost far less than its quantiles."""

import numpy as np

from regzoo.models.data.block import Block
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.types import Array

from ..exact.conjugate import conjugate
from ..results.closed_form import ClosedForm
from ..results.posterior import Posterior


def predictive_moments(fit: ClosedForm | Posterior, x: Array) -> Array:
    """Two rows, mean and sd, for a complete matrix of predictors and a model with one target and no offset."""
    model, likelihood = fit.model, fit.model.likelihood

    def of_tile(tile: Block) -> Array:
        design = model.coordinates.designed(tile)
        if isinstance(fit, ClosedForm):
            mixture = conjugate(model).marginals(LinearMap(design.columns.matrix), 1.0)
            return np.vstack([mixture.mean, mixture.sd])
        eta = model.predictor.eta(design, fit.flat_theta)
        mean = likelihood.expected(eta, fit.flat_parameters)
        noise = np.broadcast_to(likelihood.variance(eta, fit.flat_parameters), mean.shape).mean(axis=0)
        return np.vstack([mean.mean(axis=0), np.sqrt(mean.var(axis=0) + noise)])

    rows = 4096 if isinstance(fit, ClosedForm) else 2**17 // len(fit.flat_theta) + 1
    return np.hstack(model.encoder.new_rows(x, {})[0].collect(of_tile, rows))
