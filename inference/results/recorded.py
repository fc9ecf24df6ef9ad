"""Replicates of a response as they would have been recorded, so that they can be set beside censored data."""

import numpy as np

from regzoo.models.model import Model
from regzoo.models.types import Array


def as_recorded(model: Model, replicates: Array, rng: np.random.Generator) -> Array:
    """Censors replicates of the training rows, which lie along the last axis, in place.

    A censored row keeps its bound. That of any other row is known only to lie beyond its value, and is drawn from the
    Kaplan-Meier estimate of the bounds' distribution. With one limit for all rows, that is the limit.
    """
    block = model.rows.loaded("Replicating the response").block
    if block.censoring is None:
        return replicates
    counts = np.ones(len(block)) if block.weights is None or model.likelihood.additive else block.weights
    for side, nearer in ((-1, np.maximum), (1, np.minimum)):
        if not (is_bound := block.censoring == side).any():
            continue
        # On the left, all is mirrored.
        values = side * block.response
        bounds, survival = _kaplan_meier(values, is_bound, counts)
        reached = np.append(1.0, survival)[np.searchsorted(bounds, values, side="right")]
        for draw in np.ndindex(replicates.shape[:-1]):
            drawn = np.append(bounds, np.inf)[np.searchsorted(-survival, -reached * rng.random(len(values)))]
            replicates[draw] = nearer(replicates[draw], side * np.where(is_bound, values, drawn))
    return replicates


def _kaplan_meier(values: Array, is_bound: Array, counts: Array) -> tuple[Array, Array]:
    """The bounds in rising order, and the probability that a row's bound is above each."""
    distinct, places = np.unique(values, return_inverse=True)
    at_risk = np.bincount(places, counts)[::-1].cumsum()[::-1]
    ended = np.bincount(places, counts * is_bound)
    return distinct[ended > 0], np.cumprod(1 - ended / at_risk)[ended > 0]
