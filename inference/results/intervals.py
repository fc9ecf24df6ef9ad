"""Predictions from draws of the linear predictor, or from its mean and sd."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from regzoo.models.data.block import Block
from regzoo.models.likelihoods import Discrete, Likelihood, Location
from regzoo.models.types import Array, Parameters

_GOLDEN = (5**0.5 - 1) / 2


def even_levels(count: int) -> Array:
    """Evenly spread probabilities in a scrambled order. The same for every row, so a row's answer is its own."""
    order = np.argsort(np.arange(count) * _GOLDEN % 1)
    return (np.argsort(order) + 0.5) / count


def normal_nodes(count: int = 2000) -> Array:
    return ndtri((np.arange(count) + 0.5) / count)


def quantiles(values: Array, levels: tuple[float, float]) -> Array:
    """A low and a high quantile of each row."""
    return np.array([_low_quantile(values, levels[0]), -_low_quantile(-values, 1 - levels[1])])


def _low_quantile(values: Array, level: float) -> Array:
    """Exact. A Normal guess only narrows down which values are worth ordering, and is dropped if it misses."""
    position = max(level * values.shape[1] - 0.5, 0)
    above, sample = math.ceil(position), values[:, :: values.shape[1] // 500 + 1]
    in_tail = values <= (sample.mean(axis=1) + (ndtri(level) + 0.4) * sample.std(axis=1))[:, None]
    counts = np.count_nonzero(in_tail, axis=1)
    if counts.min() > above:
        tail = np.full((len(values), counts.max()), np.inf)
        tail[np.arange(counts.max()) < counts[:, None]] = values[in_tail]
        values = tail
    values = np.partition(values, above, axis=1)
    high, low = values[:, above], values[:, : max(above, 1)].max(axis=1)
    return high - (above - position) * (high - low)


def observation_bounds(
    likelihood: Likelihood,
    eta: Array,
    tile: Block,
    parameters: Parameters,
    noise: Array | None,
    levels: tuple[float, float],
    mean: Array,
) -> Array:
    """`eta` is row by draw, each of `parameters` has a value for each draw, and `noise` is sigma times unit noise."""
    if isinstance(likelihood, Location):
        assert noise is not None
        values = eta + (noise if tile.weights is None else noise / np.sqrt(tile.weights)[:, None])
        return quantiles(values, levels)
    assert isinstance(likelihood, Discrete)
    if likelihood.binary and tile.trials is None:
        return np.array([1 - mean < level for level in levels], dtype=float)
    # Average the CDF over evenly spaced ranks of the draws, finely enough for the tail that is asked for.
    count = min(max(64, int(4 / levels[0])), eta.shape[1])
    picked = np.argsort(eta, axis=1)[:, ((np.arange(count) + 0.5) / count * eta.shape[1]).astype(int)].T
    nodes = np.take_along_axis(eta.T, picked, axis=0)
    own = {
        name: value[picked] if np.ndim(value) else np.full(picked.shape, value) for name, value in parameters.items()
    }
    middle = {name: np.median(value, axis=0, keepdims=True) for name, value in own.items()}
    bounds = []
    for level in levels:
        guess = _least_count(likelihood, nodes[[count // 2]], tile, middle, level, np.zeros(len(tile)))
        bounds.append(_least_count(likelihood, nodes, tile, own, level, guess))
    return np.array(bounds)


def _least_count(
    likelihood: Discrete, nodes: Array, tile: Block, parameters: Parameters, level: float, guess: Array
) -> Array:
    """The least count whose average CDF reaches `level`: gallop away from the guess, then bisect."""
    low, high = np.full(len(guess), -1.0), np.full(len(guess), np.inf)
    trial, stride, rows = guess.copy(), 1.0, np.arange(len(guess))
    while len(rows):
        own = {name: value[:, rows] for name, value in parameters.items()}
        reached = likelihood.cdf(trial[rows], nodes[:, rows], replace(tile, x=tile.y)[rows], own).mean(axis=0) >= level
        high[rows], low[rows] = (
            np.where(reached, trial[rows], high[rows]),
            np.where(reached, low[rows], trial[rows]),
        )
        rows = rows[(high[rows] - low[rows] > np.maximum(1, 1e-12 * low[rows])) & (low[rows] < 1e18)]
        middle = np.floor((low + high) / 2)
        trial = np.where(high > guess, np.minimum(low + stride, middle), np.maximum(high - stride, middle))
        stride *= 2
    return high
