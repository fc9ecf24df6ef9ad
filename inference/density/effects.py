"""The prior precision of group effects and smooths."""

import numpy as np

from regzoo.models.model import Model
from regzoo.models.terms.effects import Grouped
from regzoo.models.types import Array, Parameters

from ..linalg.cholesky import PriorPrecision


def effects_precision(model: Model, parameters: Parameters, count: int) -> tuple[PriorPrecision, Array]:
    """For each of so many rows of parameters, with zeros for other coefficients; and half its log determinant."""
    diagonal, coupled, log_root = np.zeros((count, model.size)), [], np.zeros(count)
    for term in model.predictor.effects:
        if isinstance(term, Grouped) and term.correlated:
            width = len(term.columns)
            precision = np.linalg.inv(np.broadcast_to(term.covariance(parameters), (count, width, width)))
            diagonal[:, term.by_level] = np.diagonal(precision, axis1=1, axis2=2)[:, None]
            coupled += [
                (own, precision * (1 - np.eye(width))) for own in np.split(term.by_level, model.predictor.copies)
            ]
            log_root += len(term.by_level) / 2 * np.linalg.slogdet(precision)[1]
        else:
            spread = np.ravel(term.spread(parameters))
            diagonal[:, term.span] = spread[:, None] ** -2.0
            log_root -= len(term) * np.log(spread)
    return PriorPrecision(diagonal, coupled), log_root
