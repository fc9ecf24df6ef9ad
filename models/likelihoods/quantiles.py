"""Quantiles over draws, for prediction intervals. Draws run along the first axis."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import expit, ndtri

from ..data.block import Block
from ..types import Array, Parameters

_GOLDEN = (5**0.5 - 1) / 2

type Cdf = Callable[[Array, Array, Block, Parameters], Array]


def even_levels(count: int) -> Array:
    """Evenly spread probabilities, in a scrambled order."""
    order = np.argsort(np.arange(count) * _GOLDEN % 1)
    return (np.argsort(order) + 0.5) / count


def tail_quantiles(draws: Array, levels: tuple[float, float]) -> Array:
    """A low and a high quantile."""
    values = np.ascontiguousarray(draws.reshape(len(draws), -1).T, dtype=float)
    low, high = _low_quantile(values, levels[0]), -_low_quantile(-values, 1 - levels[1])
    return np.array([low, high]).reshape(2, *draws.shape[1:])


def _low_quantile(values: Array, level: float) -> Array:
    """Of each row, exactly. A Normal guess narrows down which values are worth ordering, unless it misses."""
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


def _nodes(eta: Array, parameters: Parameters, levels: tuple[float, float]) -> tuple[Array, Parameters]:
    """For each row, the draws at evenly spaced ranks of its first predictor."""
    first = eta if eta.ndim == 2 else eta[:, 0]
    # Ranks do not spread the other predictors evenly, which takes more nodes.
    count = min(max(64 if eta.ndim == 2 else 256, int(4 / levels[0])), len(eta))
    ranks = ((np.arange(count) + 0.5) / count * len(eta)).astype(int)
    picked = np.argsort(first.T, axis=1)[:, ranks].T
    nodes = np.take_along_axis(eta, picked if eta.ndim == 2 else picked[:, None], axis=0)
    return nodes, {name: np.broadcast_to(value, (len(eta), 1))[picked, 0] for name, value in parameters.items()}


def count_quantiles(cdf: Cdf, eta: Array, block: Block, parameters: Parameters, levels: tuple[float, float]) -> Array:
    """Where the CDF, averaged over evenly spaced ranks of the draws, reaches each level."""
    (nodes, at_nodes), block = _nodes(eta, parameters, levels), block.responses
    middle = {name: np.median(value, axis=0, keepdims=True) for name, value in at_nodes.items()}
    bounds = []
    for level in levels:
        guess = _least_count(cdf, nodes[[len(nodes) // 2]], block, middle, level, np.zeros(len(block)))
        bounds.append(_least_count(cdf, nodes, block, at_nodes, level, guess))
    return np.array(bounds)


def share_quantiles(cdf: Cdf, eta: Array, block: Block, parameters: Parameters, levels: tuple[float, float]) -> Array:
    """The same for a response between 0 and 1, whose eta is on the scale of its log odds."""
    from scipy.optimize import elementwise

    (nodes, at_nodes), block = _nodes(eta, parameters, levels), block.responses

    def excess(log_odds: Array, rows: Array, level: Array) -> Array:
        own = {name: value[:, rows] for name, value in at_nodes.items()}
        return cdf(expit(log_odds), nodes[:, rows], block[rows], own).mean(axis=0) - level

    arguments = np.tile(np.arange(len(block)), 2), np.repeat(levels, len(block))
    centre = nodes[len(nodes) // 2, arguments[0]]
    bracket = elementwise.bracket_root(excess, centre - 1, centre + 1, args=arguments).bracket
    found = elementwise.find_root(excess, bracket, args=arguments, tolerances={"xatol": 1e-5})
    return expit(found.x).reshape(2, len(block))


def _least_count(cdf: Cdf, nodes: Array, block: Block, parameters: Parameters, level: float, guess: Array) -> Array:
    """The least count whose average CDF reaches `level`: gallop away from the guess, then bisect."""
    low, high = np.full(len(guess), -1.0), np.full(len(guess), np.inf)
    trial, stride, rows = guess.copy(), 1.0, np.arange(len(guess))
    while len(rows):
        own = {name: value[:, rows] for name, value in parameters.items()}
        reached = cdf(trial[rows], nodes[..., rows], block[rows], own).mean(axis=0) >= level
        high[rows] = np.where(reached, trial[rows], high[rows])
        low[rows] = np.where(reached, low[rows], trial[rows])
        rows = rows[(high[rows] - low[rows] > np.maximum(1, 1e-12 * low[rows])) & (low[rows] < 1e18)]
        middle = np.floor((low + high) / 2)
        trial = np.where(high > guess, np.minimum(low + stride, middle), np.maximum(high - stride, middle))
        stride *= 2
    return high
