"""The observed responses, moved to where a fit would put them if the other predictors were held still."""

import numpy as np
import pandas as pd
from scipy.special import logit

from regzoo.inference.results.fit import Fit
from regzoo.models.data.block import Block
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.types import Array

from .holding import share
from .inputs import fitted, linear_predictor
from .variables import is_label

_MOST_BINS = 8
_LEAST_IN_A_BIN = 25


def moved_response(fit: Fit, block: Block, at_typical: Block, target: int) -> Array:
    """Partial residuals. For classes they are of each class's indicator, by class and row."""
    likelihood, y = fit.model.likelihood, block.y[:, target]
    if likelihood.binary:
        return share(block)
    there, here = (fitted(fit, rows, target) for rows in (at_typical, block))
    if likelihood.classes:
        return (np.arange(len(likelihood.classes))[:, None] == y) + there - here
    if SIGMA in likelihood.further:
        widening = np.exp(linear_predictor(fit, at_typical)[1] - linear_predictor(fit, block)[1])
        return there + (y - here) * widening
    if likelihood.additive:
        return y + there - here
    if likelihood.mean(np.inf) == 1:
        # A share moves by a ratio of odds, and so stays below 1.
        return 1 / (1 + np.exp(logit(here) - logit(there) - logit(y)))
    return y * there / here


def binned_shares(
    column: pd.Series, indicators: Array, weights: Array | None, line_of_row: Array
) -> tuple[pd.Series, Array, Array]:
    """The place, the share and the line of each point. A line is a class, or a group of rows under one class."""
    weights = np.ones(len(column)) if weights is None else weights
    across = column.cat.codes.to_numpy() if is_label(column) else column.to_numpy()
    bins = across
    if not is_label(column) and column.nunique() > _MOST_BINS:
        count = int(np.clip(weights.sum() / (line_of_row.max() + 1) / _LEAST_IN_A_BIN, 2, _MOST_BINS))
        edges = np.quantile(across, np.linspace(0, 1, count + 1)[1:-1], weights=weights, method="inverted_cdf")
        bins = np.searchsorted(edges, across)
    _, first, cell = np.unique(np.column_stack([bins, line_of_row]), return_index=True, return_inverse=True, axis=0)
    places, *shares = (np.bincount(cell, weights * own) / np.bincount(cell, weights) for own in (across, *indicators))
    one_class = column.iloc[first] if is_label(column) else pd.Series(places)
    lines = np.add.outer(np.arange(len(indicators)), line_of_row[first]).ravel()
    return pd.concat([one_class] * len(indicators)), np.clip(shares, 0, 1).ravel(), lines
