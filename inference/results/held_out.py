"""How far a shrunken estimate misses on rows that it has not seen. Its curvature knows nothing of its bias."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp, ndtri

from regzoo.models.data.block import Block
from regzoo.models.model import Model
from regzoo.models.types import Array

from ..density.conditioning import dense_factor
from ..density.row_sums import RowSums
from ..density.sampled import as_weighted
from ..linalg.penalised import Penalty, solve
from ..optimize.cross_validation import trace_of_ridge
from ..optimize.folds import rotated_folds, row_folds
from ..optimize.mode import Mode
from ..optimize.newton import newton

# Of a fold's rows, about so many are enough to measure one variance.
_ENOUGH_ROWS = 400
_NODES = ndtri((np.arange(200) + 0.5) / 200)[:, None]


def held_out_squares(model: Model, mode: Mode, penalties: list[Penalty]) -> Array:
    """Under Gaussian noise, each target's mean squared error, weighted as the rows are."""
    totals = np.zeros(len(penalties))
    for target, (factor, penalty) in enumerate(zip(dense_factor(model).by_target(), penalties, strict=True)):
        for train, test, share in rotated_folds(model, factor):
            totals[target] += test.rss(solve(train, penalty.times(share), mode.theta[target])[None])
    return totals / (model.n - len(model.predictor.flat))


def held_out_variance(model: Model, mode: Mode, penalty: Penalty) -> float:
    """Under other noise, the variance of a Normal error in eta that makes the held-out rows most probable."""
    likelihood, parameters = model.likelihood, mode.parameters
    typical_variance = model.observations / RowSums(model).over_tiles(lambda tile: _information(model, mode, tile))
    sds = np.r_[0, np.geomspace(0.03, 100, 36)] * np.sqrt(typical_variance)
    heights = np.zeros(len(sds))
    for train, test, share in row_folds(model):
        weaker = Penalty(share * penalty.l1, share * penalty.l2 + trace_of_ridge(model), penalty.loc)
        theta = newton(RowSums(as_weighted(model), train), weaker, mode.theta[0], parameters, 1e-3)[0]
        test = test[:: len(test) // _ENOUGH_ROWS + 1]
        eta = model.predictor.eta(test, theta[None])
        copies: Array = np.ones(len(test))
        if test.weights is not None and (model.counts_observations or model.has_sampling_weights):
            copies = test.weights
            test = replace(test, weights=None)
        with np.errstate(over="ignore", invalid="ignore"):
            densities = (likelihood.log_density(eta + sd * _NODES, test, parameters) for sd in sds)
            heights += [logsumexp(density, axis=0) @ copies for density in densities]
    return float(sds[np.nanargmax(heights)] ** 2)


def _information(model: Model, mode: Mode, tile: Block) -> Array:
    eta = model.predictor.eta(tile, mode.theta)
    return as_weighted(model).likelihood.information(eta, tile, mode.parameters).sum()
